"""Ray's own launcher code, with stand-ins that answer its calls in this process and note the permissions they need.

The clients are the real ones, but no request is sent and no command is run. Which permissions a call needs is taken
from the providers' documentation.
"""

import json
import shlex
import subprocess
from collections import defaultdict
from types import SimpleNamespace
from typing import NamedTuple

import boto3
import httplib2
import yaml
from googleapiclient.discovery_cache import get_static_doc
from googleapiclient.errors import HttpError
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler._private.aws.utils import client_cache, resource_cache
from ray.autoscaler._private.gcp.node_provider import GCPNodeProvider
from ray.autoscaler.sdk import bootstrap_config
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.autoscaler.v2.instance_manager.ray_installer import RayInstaller

from tests.conftest import ROOT

HEAD_IP = "10.0.0.2"
EC2 = "arn:aws:ec2:us-west-2:123456789012:"
ROLE = "arn:aws:iam::123456789012:role/"


class Need(NamedTuple):
    action: str
    resource: str = "*"
    conditions: tuple = ()


class Shell:
    """Stands in for `subprocess`. It keeps the program of each command, and what that would run on the node."""

    DEVNULL = subprocess.DEVNULL
    _ANSWERS = {"command -v": "/usr/bin/docker", ".Config.Env": "[]", "HOME": "/root", "meminfo": "MemAvailable: 9 kB"}

    def __init__(self):
        self.programs, self.commands = set(), []

    def check_call(self, words, **_):
        self.programs.add(words[0])
        self.commands.append(shlex.split(words[-1])[0] if words[0] == "ssh" else " ".join(words))

    def check_output(self, words):
        self.check_call(words)
        return next((answer for cue, answer in self._ANSWERS.items() if cue in words[-1]), "").encode()


class Cloud:
    def __init__(self, monkeypatch, home):
        monkeypatch.setenv("HOME", str(home))
        (home / ".ray").mkdir()
        (home / ".ray/auth_token").write_text("token")
        self.config = yaml.safe_load((ROOT / "cluster" / self.file).read_text())
        self.needs, self.nodes = defaultdict(set), {}

    def live(self):
        """A user starts the head, which starts a worker and ends it. Then the user ends the head."""
        self.caller = "user"
        config = bootstrap_config(self.config, no_config_cache=True)
        # The launcher's own choices for the head, which the file's override.
        head_type = config["available_node_types"]["head"]
        head_type["node_config"] = config.pop("head_node") | head_type["node_config"]
        head = self._start(config, "head")
        self.caller = "head"
        self._end(config, self._start(config, "worker"))
        self.caller = "user"
        self._end(config, head)
        return self

    def need(self, action, resource="*", conditions=None):
        self.needs[self.caller].add(Need(action, resource, tuple((conditions or {}).items())))

    def _start(self, config, kind):
        provider = self.provider(config["provider"], config["cluster_name"])
        tags = {"ray-node-type": kind, "ray-node-name": f"ray-{kind}"}
        (node,) = provider.create_node(config["available_node_types"][kind]["node_config"], tags, 1)
        assert node in provider.non_terminated_nodes({})
        if kind == "worker":
            self.shell = Shell()
            worker = SimpleNamespace(instance_type=kind, cloud_instance_id=node)
            RayInstaller(provider, AutoscalingConfig(config), self.shell).install_ray(worker, HEAD_IP)
        else:
            provider.set_node_tags(node, {"ray-node-status": "up-to-date"})
        return node

    def _end(self, config, node):
        provider = self.provider(config["provider"], config["cluster_name"])
        provider.terminate_nodes([node])
        assert provider.is_terminated(node)


class Aws(Cloud):
    file, provider = "aws.yaml", AWSNodeProvider

    def __init__(self, monkeypatch, home):
        super().__init__(monkeypatch, home)
        self.groups = []
        session = boto3.Session(aws_access_key_id="fake", aws_secret_access_key="fake")
        session.events.register("before-parameter-build", lambda params, context, **_: context.update(given=params))
        session.events.register("before-call", self._answer)
        monkeypatch.setattr(boto3, "DEFAULT_SESSION", session)
        monkeypatch.setattr("ray.autoscaler._private.aws.node_provider.TAG_BATCH_DELAY", 0)
        for cache in (client_cache, resource_cache):
            cache.cache_clear()

    def _answer(self, model, context, **_):
        if model.name.startswith("Describe"):
            self.need(f"ec2:{model.name}")
        return SimpleNamespace(status_code=200), getattr(self, model.name)(**context["given"]) or {}

    def DescribeInstanceTypes(self):
        names = [kind["node_config"]["InstanceType"] for kind in self.config["available_node_types"].values()]
        size = {"VCpuInfo": {"DefaultVCpus": 32}, "MemoryInfo": {"SizeInMiB": 65536}}
        return {"InstanceTypes": [{"InstanceType": name, **size} for name in names]}

    def DescribeKeyPairs(self, Filters):
        return {"KeyPairs": []}

    def CreateKeyPair(self, KeyName):
        self.need("ec2:CreateKeyPair", f"{EC2}key-pair/{KeyName}")
        return {"KeyName": KeyName, "KeyMaterial": "fake"}

    def DescribeSubnets(self, Filters=()):
        subnet = {"SubnetId": "subnet-1", "VpcId": "vpc-1", "AvailabilityZone": "us-west-2a"}
        return {"Subnets": [subnet | {"State": "available", "MapPublicIpOnLaunch": True}]}

    def DescribeSecurityGroups(self, **_):
        return {"SecurityGroups": self.groups}

    def CreateSecurityGroup(self, GroupName, VpcId, TagSpecifications, Description):
        for resource in ("security-group/*", f"vpc/{VpcId}"):
            self.need("ec2:CreateSecurityGroup", EC2 + resource)
        self.need("ec2:CreateTags", f"{EC2}security-group/*", {"ec2:CreateAction": "CreateSecurityGroup"})
        tags = TagSpecifications[0]["Tags"]
        self.groups.append(
            {"GroupId": "sg-1", "GroupName": GroupName, "VpcId": VpcId, "Tags": tags, "IpPermissions": []}
        )

    def AuthorizeSecurityGroupIngress(self, GroupId, IpPermissions):
        tags = _tags("Resource", self.groups[0]["Tags"])
        self.need("ec2:AuthorizeSecurityGroupIngress", f"{EC2}security-group/{GroupId}", tags)
        self.groups[0]["IpPermissions"] += IpPermissions

    def RunInstances(self, ImageId, TagSpecifications, IamInstanceProfile, **_):
        (tags,) = [each["Tags"] for each in TagSpecifications]
        self.need("ec2:RunInstances", f"{EC2}instance/*", _tags("Request", tags))
        for used in ("image", "key-pair", "network-interface", "security-group", "subnet", "volume"):
            self.need("ec2:RunInstances", f"{EC2}{used}/*")
        self.need("ec2:CreateTags", f"{EC2}instance/*", {"ec2:CreateAction": "RunInstances"})
        self.need("iam:PassRole", ROLE + IamInstanceProfile["Name"])
        if ImageId.startswith("resolve:ssm:"):
            self.need("ssm:GetParameters", f"arn:aws:ssm:us-west-2::parameter{ImageId.removeprefix('resolve:ssm:')}")
        name = f"i-{len(self.nodes)}"
        node = {"InstanceId": name, "Tags": tags, "State": {"Name": "running"}, "PrivateIpAddress": "10.0.0.3"}
        self.nodes[name] = node
        return {"Instances": [node]}

    def DescribeInstances(self, Filters=(), InstanceIds=()):
        running = [node for node in self.nodes.values() if node["State"]["Name"] == "running"]
        return {"Reservations": [{"Instances": [self.nodes[name] for name in InstanceIds] or running}]}

    def CreateTags(self, Resources, Tags):
        for name in Resources:
            self.need("ec2:CreateTags", f"{EC2}instance/{name}", _tags("Resource", self.nodes[name]["Tags"]))

    def TerminateInstances(self, InstanceIds):
        for name in InstanceIds:
            self.need("ec2:TerminateInstances", f"{EC2}instance/{name}", _tags("Resource", self.nodes[name]["Tags"]))
            self.nodes[name]["State"] = {"Name": "terminated"}


def _tags(of, tags):
    return {f"aws:{of}Tag/{tag['Key']}": tag["Value"] for tag in tags}


class Gcp(Cloud):
    file, provider = "gcp.yaml", GCPNodeProvider
    # A key in the description of a new machine, and the permission that it takes.
    _TO_CREATE = {
        "machineType": "compute.instances.create",
        "initializeParams": "compute.disks.create",
        "labels": "compute.instances.setLabels",
        "metadata": "compute.instances.setMetadata",
        "tags": "compute.instances.setTags",
        "serviceAccounts": "compute.instances.setServiceAccount",
        "subnetwork": "compute.subnetworks.use",
        "accessConfigs": "compute.subnetworks.useExternalIp",
    }

    def __init__(self, monkeypatch, home):
        super().__init__(monkeypatch, home)
        self.created = []
        self.config["provider"]["gcp_credentials"] = {"type": "credentials_token", "credentials": "fake"}
        self.config = json.loads(json.dumps(self.config).replace("YOUR_PROJECT", "my-project"))
        monkeypatch.setattr("googleapiclient.http.HttpRequest.execute", lambda request, **_: self._answer(request))

    def _answer(self, request):
        method, body = request.methodId, json.loads(request.body or "{}")
        name = request.uri.partition("/instances/")[2].split("?")[0].split("/")[0]
        if method != "compute.instances.insert":
            self.need(method)
        match method.split(".", 1)[1]:
            case "projects.get":
                return {
                    "projectId": "my-project",
                    "name": "p",
                    "lifecycleState": "ACTIVE",
                    "commonInstanceMetadata": {},
                }
            case "projects.serviceAccounts.get":
                raise HttpError(httplib2.Response({"status": 404}), b"")
            case "projects.serviceAccounts.create":
                return {"projectId": "my-project", "email": body["accountId"]}
            case "projects.getIamPolicy":
                return {"bindings": []}
            case "instances.insert":
                self._create(body)
            case "instances.list":
                return {"items": [node for node in self.nodes.values() if node["status"] == "RUNNING"]}
            case "instances.get":
                return self.nodes[name]
            case "instances.setLabels":
                self.nodes[name]["labels"].update(body["labels"])
            case "instances.delete":
                self.nodes[name]["status"] = "STOPPING"
        return {"name": "operation", "status": "DONE"}

    def _create(self, body):
        self.created.append(body)
        for key, permission in self._TO_CREATE.items():
            if f'"{key}":' in json.dumps(body):
                self.need(permission)
        for account in body["serviceAccounts"]:
            self.need("iam.serviceAccounts.actAs", account["email"])
        running = {"status": "RUNNING", "labelFingerprint": "", "networkInterfaces": [{"networkIP": "10.0.0.3"}]}
        self.nodes[body["name"]] = body | running


def compute_engine_schema(name):
    """Google's own description of a request's body, as a JSON schema that forbids unknown keys."""

    def converted(part):
        if "$ref" in part:
            return converted(schemas[part["$ref"]])
        if "properties" in part:
            properties = {key: converted(value) for key, value in part["properties"].items()}
            return {"type": "object", "properties": properties, "additionalProperties": False}
        if "items" in part:
            return {"type": "array", "items": converted(part["items"])}
        if part.get("format") == "int64":
            return {"type": ["string", "integer"]}
        return {key: part[key] for key in ("type", "enum") if part.get(key, "any") != "any"}

    schemas = json.loads(get_static_doc("compute", "v1"))["schemas"]
    return converted(schemas[name])

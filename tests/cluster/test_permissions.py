"""The files in cluster/permissions/ allow each call that the launcher and a run make, and have no line to spare."""

import json
import re
import shlex
from fnmatch import fnmatchcase

import jsonschema
import pytest
import yaml

from tests.cluster.clouds import EC2, HEAD_IP, ROLE, Aws, Gcp, Need, compute_engine_schema
from tests.cluster.rig import Rig, assert_same_results, wait_for
from tests.conftest import ROOT
from tests.toy_envs import payout

pytestmark = pytest.mark.slow

PERMISSIONS = ROOT / "cluster/permissions"
MANUAL = (ROOT / "docs/how-to/cloud.md").read_text(encoding="utf-8")
STUDY = {"tasks": [payout(noise=1), payout("high", mean=2)], "policy": "random", "tau": 10, "horizon": 60, "seeds": 1}


def lived(cloud, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        return cloud(monkeypatch, tmp_path_factory.mktemp("home")).live()


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    return lived(Aws, tmp_path_factory)


@pytest.fixture(scope="module")
def gcp(tmp_path_factory):
    return lived(Gcp, tmp_path_factory)


def grants(name):
    """The statements of an AWS policy, with one action in each."""
    text = (PERMISSIONS / f"{name}.json").read_text().replace("YOUR_BUCKET", "my-bucket")
    return [each | {"Action": action} for each in json.loads(text)["Statement"] for action in each["Action"]]


def allows(grant, need):
    assert (grant["Effect"], set(grant.get("Condition", {})) - {"StringEquals"}) == ("Allow", set())
    is_named = fnmatchcase(need.resource, grant.get("Resource") or grant["NotResource"])
    conditions = grant.get("Condition", {}).get("StringEquals", {}).items()
    return grant["Action"] == need.action and is_named == ("Resource" in grant) and conditions <= set(need.conditions)


def refused(policy, needs):
    return {need for need in needs if not any(allows(grant, need) for grant in policy)}


def assert_just_enough(policy, needs):
    assert refused(policy, needs) == set()
    assert [grant for grant in policy if not refused([other for other in policy if other != grant], needs)] == []


def role(name):
    return set(yaml.safe_load((PERMISSIONS / f"{name}.yaml").read_text())["includedPermissions"])


def test_the_head_on_aws_may_make_each_of_its_calls(aws):
    assert_just_enough(grants("aws_head"), aws.needs["head"])


def test_a_user_on_aws_needs_the_heads_rights_and_the_launchers(aws):
    assert_just_enough(grants("aws_launcher"), refused(grants("aws_head"), aws.needs["user"]))


def test_the_head_on_aws_has_no_say_over_other_machines_or_roles():
    other = (("aws:ResourceTag/ray-cluster-name", "other"), ("aws:RequestTag/ray-cluster-name", "other"))
    actions = ("RunInstances", "CreateTags", "TerminateInstances")
    needs = {Need(f"ec2:{action}", f"{EC2}instance/i-9", other) for action in actions}
    needs |= {Need("iam:PassRole", ROLE + name) for name in ("admin", "pmt-ray-head")}
    assert refused(grants("aws_head"), needs) == needs


def test_only_ssh_is_open_to_the_world_on_aws(aws):
    (rules,) = [group["IpPermissions"] for group in aws.groups]
    assert [(rule["FromPort"], rule["ToPort"]) for rule in rules if "IpRanges" in rule] == [(22, 22)]


def test_the_head_on_gcp_may_make_each_of_its_calls(gcp):
    worker = Need("iam.serviceAccounts.actAs", "pmt-ray-worker@my-project.iam.gserviceaccount.com")
    assert gcp.needs["head"] == {*map(Need, role("gcp_head")), worker}
    assert "add-iam-policy-binding $WORKER --member serviceAccount:$HEAD --role roles/iam.serviceAccountUser" in MANUAL


def test_the_launcher_on_gcp_needs_a_user_who_may_change_the_projects_policy(gcp):
    assert Need("cloudresourcemanager.projects.setIamPolicy") in gcp.needs["user"]


def test_machines_on_gcp_fit_googles_schema_and_have_accounts_of_their_own(gcp):
    validator = jsonschema.Draft7Validator(compute_engine_schema("Instance"))
    for kind, machine in zip(("head", "worker"), gcp.created, strict=True):
        validator.validate(machine)
        (account,) = machine["serviceAccounts"]
        assert account["email"].startswith(f"pmt-ray-{kind}@")
        assert account["scopes"] == ["https://www.googleapis.com/auth/cloud-platform"]
    assert not validator.is_valid(machine | {"scheduling": {"spot": True}})


@pytest.mark.parametrize(("name", "login"), [("aws", '"YOUR_REGISTRY": "ecr-login"'), ("gcp", "docker login")])
def test_a_worker_gets_docker_and_a_login_and_then_joins_with_the_token(name, login, request):
    shell = request.getfixturevalue(name).shell
    steps = [
        "rsync .*/.ray/auth_token",
        "apt-get install .* docker",
        login,
        "docker pull YOUR_REGISTRY/",
        "docker run .*auth_token:/root/.ray/auth_token .*RAY_AUTH_MODE=token --ulimit nofile=65536",
        f"docker exec .*RAY_HEAD_IP={HEAD_IP}.*ray start --address",
    ]
    commands = iter(shell.commands)
    assert [step for step in steps if not any(re.search(step, command) for command in commands)] == []

    installed = re.search("apt-get install (.*)", (ROOT / "cluster/Dockerfile").read_text())[1].split()
    assert {{"ssh": "openssh-client"}.get(program, program) for program in shell.programs} <= set(installed)


def test_the_manual_uses_every_file():
    assert [file.name for file in PERMISSIONS.iterdir() if file.name not in MANUAL] == []


@pytest.fixture
def needs_of_a_run(measure, tmp_path):
    def needs(address):
        with Rig(tmp_path) as rig:
            server = rig.start(f"python {shlex.quote(str(ROOT / 'tests/cluster/buckets.py'))} {address[:2]}")
            port = wait_for(lambda: server.log.read_text().strip(), pause=0.05)
            run = measure(STUDY, f"{address}&scheme=http&endpoint_override=127.0.0.1:{port}")
            assert_same_results(run.path, measure(STUDY, tmp_path / "run").path)
        return {Need(*line.split()) for line in server.log.read_text().splitlines()[1:]}

    return needs


def test_a_node_may_make_each_request_of_a_run_on_s3(needs_of_a_run):
    assert_just_enough(grants("aws_bucket"), needs_of_a_run("s3://key:secret@my-bucket/run?region=us-east-1"))


def test_a_node_may_make_each_request_of_a_run_on_cloud_storage(needs_of_a_run):
    # A run at the top of a bucket asks about the bucket itself.
    assert needs_of_a_run("gs://anonymous@my-bucket?retry_limit_seconds=5") == set(map(Need, role("gcp_bucket")))

"""A run in a real S3 server on loopback."""

import json
import shutil
import socket
from contextlib import suppress

import pytest
import yaml
from pyarrow import fs
from rich.console import Console

from pmt_ray import InputError, load
from pmt_ray.report.page import report_folder
from pmt_ray.storage import Folder, address_in
from pmt_ray.study.lock import LOCK, locked
from tests.cluster.rig import Rig, assert_same_results, documented, is_listening, wait_for
from tests.toy_envs import payout

pytestmark = pytest.mark.slow

STUDY = {"tasks": [payout(noise=1), payout("high", mean=2)], "policy": "random", "tau": [10, 900], "horizon": 60}
needs_seaweed = pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS's weed, from conda-forge, on PATH")


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """A shell that is set up for the server, and a function that gives a whole address in its bucket."""
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    endpoint, user = f"127.0.0.1:{ports['s3.port']}", {"accessKey": "key", "secretKey": "secret"}
    with Rig(tmp_path_factory.mktemp("s3")) as rig:
        identities = [{"name": "tests", "credentials": [user], "actions": ["Admin", "Read", "Write", "List"]}]
        (rig.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        rig.start(
            "weed server -dir=. -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=50 -volume.max=50 "
            "-volume.minFreeSpace=0 -s3 -s3.config=s3.json -s3.port.iceberg=0 "
            + " ".join(f"-{name}={port}" for name, port in ports.items())
        )
        wait_for(lambda: is_listening(ports["s3.port"]))
        options = {"scheme": "http", "endpoint_override": endpoint, "region": "us-east-1"}
        server = fs.S3FileSystem(access_key="key", secret_key="secret", allow_bucket_creation=True, **options)

        def is_ready():
            with suppress(OSError):
                server.create_dir("my-bucket")
                Folder(server, "my-bucket", "").write("ready", b"yes")
                return True

        wait_for(is_ready)
        rig.env |= {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "us-east-1"}
        rig.env |= {"AWS_ENDPOINT_URL": f"http://{endpoint}", "AWS_EC2_METADATA_DISABLED": "true"}
        query = "&".join(f"{key}={value}" for key, value in options.items())
        yield rig, lambda name: f"s3://key:secret@my-bucket/{name}?{query}"


@needs_seaweed
def test_the_manuals_commands_store_and_read_a_run(s3, measure_on_ray, tmp_path):
    rig, address = s3
    (rig.folder / "study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    rig.env["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 1}'  # A second worker would only add its start.
    ran, reported, loaded, analysed = map(rig.run, documented("Storage"))
    assert ran.endswith("Report: s3://my-bucket/first/report.html\n")
    assert reported == "Report: s3://my-bucket/first/report.html\n"
    assert (loaded[:3], analysed.splitlines()[-1][:3]) == ("(6,", "(2,")

    local = measure_on_ray(STUDY, tmp_path)
    assert_same_results(address("first"), local.path)
    assert load(address("first")).trace(5)[:].tolist() == local.trace(5)[:].tolist()
    assert report_folder([load(address("first")), local], None).root == "my-bucket/comparison"

    folder = Folder.at(address("first"))
    folder.write(f"blocks/{folder.entries('blocks')[0]}", b"damaged")
    assert 0 < measure_on_ray(STUDY, address("first")).manifest["steps_rolled_out"] <= 16_000
    assert_same_results(address("first"), local.path)


@needs_seaweed
def test_a_live_run_keeps_others_out_and_a_dead_one_does_not(s3, monkeypatch):
    monkeypatch.setattr("pmt_ray.study.lock._SILENCE_SECONDS", 8)
    folder, console = Folder.at(s3[1]("locked")), Console(quiet=True)
    folder.write(f"{LOCK}/killed", b"0")
    with locked(folder, console):
        with pytest.raises(InputError, match="another run is using"), locked(folder, console):
            pass
        assert len(folder.entries(LOCK)) == 1
    assert folder.entries(LOCK) == []


@needs_seaweed
def test_a_wrong_key_is_refused_before_any_work(s3, run_study):
    with pytest.raises(InputError, match="--out"):
        run_study(STUDY, s3[1]("run").replace("secret@my-bucket", "wrong@my-bucket"))


def test_a_uris_options_stay_at_its_end():
    assert address_in("s3://bucket/run?region=x", "report.html") == "s3://bucket/run/report.html?region=x"
    assert address_in("/runs/what?", "../comparison") == "/runs/comparison"

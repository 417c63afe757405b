"""A run in a real S3 server on loopback."""

import pytest
import yaml
from ray.tune import ExperimentAnalysis
from rich.console import Console

from pmt_ray import InputError, load
from pmt_ray.report.page import report_folder
from pmt_ray.storage import Folder, address_in
from pmt_ray.study.lock import LOCK, locked
from tests.cluster.rig import Rig, assert_same_results, documented
from tests.cluster.s3 import HAS_SEAWEED, serving
from tests.toy_envs import payout

pytestmark = pytest.mark.slow

STUDY = {"tasks": [payout(noise=1), payout("high", mean=2)], "policy": "random", "tau": [10, 900], "horizon": 60}
needs_seaweed = pytest.mark.skipif(not HAS_SEAWEED, reason="needs SeaweedFS's weed, from conda-forge, on PATH")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """A shell that is set up for the server, and the server."""
    with Rig(tmp_path_factory.mktemp("s3")) as rig, serving(rig) as server:
        yield rig, server


@needs_seaweed
def test_the_manuals_commands_store_and_read_a_run(s3, measure, measure_on_ray, tmp_path):
    rig, address = s3[0], s3[1].address
    (rig.folder / "study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    rig.env["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 1}'  # A second worker would only add its start.
    ran, reported, loaded, analysed = map(rig.run, documented("Storage"))
    assert ran.endswith("Report: s3://my-bucket/first/report.html\n")
    assert reported == "Report: s3://my-bucket/first/report.html\n"
    assert (loaded[:3], analysed.splitlines()[-1][:3]) == ("(6,", "(2,")

    local = measure(STUDY, tmp_path)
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
    folder, console = Folder.at(s3[1].address("locked")), Console(quiet=True)
    folder.write(f"{LOCK}/killed", b"0")
    with locked(folder, console):
        with pytest.raises(InputError, match="another run is using"), locked(folder, console):
            pass
        assert len(folder.entries(LOCK)) == 1
    assert folder.entries(LOCK) == []


@needs_seaweed
@pytest.mark.parametrize("user", ["key:wrong", "nobody:secret", "reader:secret", "member:secret"])
def test_a_user_without_the_right_is_refused_before_any_work(s3, run_study, user):
    with pytest.raises(InputError, match="--out") as refusal:
        run_study(STUDY, s3[1].address("run", user))
    assert "kept failing" not in str(refusal.value)
    assert Folder.at(s3[1].address("run")).entries() == []


@needs_seaweed
def test_a_run_needs_no_right_outside_its_folder_and_waits_out_failures(s3, measure, measure_on_ray, tmp_path):
    server, study = s3[1], STUDY | {"tau": 10, "seeds": 1}
    address = server.address("team/member/run", "member:secret")
    faults = [server.fail("503", f"POST \\S*/{part}/", 2) for part in ("blocks", "tune")]
    faults += [server.fail("cut", r"GET \S*/traces/", 2)]
    measure_on_ray(study, address)
    assert all(fault.is_over() for fault in faults)
    assert_same_results(address, (calm := measure(study, tmp_path)).path)
    trials = ExperimentAnalysis(address_in(address, "tune")).dataframe()
    assert trials["t_ret"].tolist() == calm.results["t_ret"].tolist()


def test_a_uris_options_stay_at_its_end():
    assert address_in("s3://bucket/run?region=x", "report.html") == "s3://bucket/run/report.html?region=x"
    assert address_in("/runs/what?", "../comparison") == "/runs/comparison"

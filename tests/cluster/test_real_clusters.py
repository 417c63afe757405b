"""Jobs, the autoscaler and faults. Their heads have the usual ports, so they share a file and run in turn."""

import json
import re
import shutil
import urllib.error
import urllib.request

import pytest
import ray
import yaml

from pmt_ray import load
from pmt_ray.ray_release import has_tokens
from tests.cluster.faults import DISK_FAULTS, FAULTS, survive
from tests.cluster.rig import Rig, assert_same_results, documented, family_of, kill, running, wait_for
from tests.conftest import ROOT
from tests.kinds.learner.test_trials import POLES
from tests.kinds.learner.things import own

pytestmark = pytest.mark.slow

OWN_ENV = """
import os
import gymnasium
from threadpoolctl import threadpool_info
from tests.toy_envs import Payout

def most_threads():
    return max(int(os.environ["OMP_NUM_THREADS"]), *(pool["num_threads"] for pool in threadpool_info()))

gymnasium.register("Own-v0", lambda: Payout(mean=4 + most_threads()))
"""
OTHER_KINDS = {
    "chain": {"env": {"family": "spatial", "size": 3}},
    "reinforce": {"size": 3, "num_tasks": 2, "tau": 50, "steps": 100},
}
SWEEP = {"kind": "tabular", "env": {"family": "spatial"}, "steps": 500, "seeds": 2}
HESITANT = "python:tests.kinds.tabular.own_agents:Hesitant"


def api(path):
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:8265/{path}"))


class TestPlainHead:
    @pytest.fixture(scope="class")
    @classmethod
    def head(cls, tmp_path_factory):
        *steps, submit = documented("Submit a job")
        with Rig(tmp_path_factory.mktemp("head")) as rig:
            rig.env |= {"OMP_NUM_THREADS": "64", "OPENBLAS_NUM_THREADS": "2"}
            for line in steps:
                rig.run(line)
            yield rig, submit

    def test_relative_paths_work_and_results_outlive_the_job(self, head):
        rig, submit = head
        (rig.folder / "own.py").write_text(OWN_ENV)
        (rig.folder / "study.yaml").write_text("tasks: ['own:Own-v0']\npolicy: random\ntau: 5\nhorizon: 20\nseeds: 1")
        log = rig.run(submit)
        assert f"Report: {rig.home}/pmt-ray/runs/first/report.html" in log
        assert "Rollouts: 200/200 steps" in log
        run = load(rig.home / "pmt-ray/runs/first")
        assert (run.results["reward_rate"].item(), run.manifest["versions"]["ray"]) == (5, ray.__version__)

    @pytest.mark.parametrize("kind", OTHER_KINDS)
    def test_other_kinds_run(self, head, kind):
        rig, submit = head
        (rig.folder / "study.yaml").write_text(yaml.safe_dump({"kind": kind, "seeds": 2, **OTHER_KINDS[kind]}))
        rig.run(submit.replace("first", kind))
        assert load(rig.home / "pmt-ray/runs" / kind).results["kind"].tolist() == [kind, kind]

    def test_bad_input_fails_the_job(self, head):
        rig, submit = head
        (rig.folder / "study.yaml").write_text("tasks: [CartPole]\ntua: 5")
        assert "Did you mean 'tau'?" in rig.run(submit, status=1)

    @pytest.mark.skipif(not has_tokens(), reason="needs a Ray that has tokens")
    def test_no_token_is_refused(self, head):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            api("api/jobs/")


class TestAutoscaler:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, tmp_path_factory):
        *steps, submit = documented("Autoscaling")
        with Rig(tmp_path_factory.mktemp("autoscaler")) as rig:
            shutil.copytree(ROOT / "cluster", rig.folder / "cluster")
            *_, head = map(rig.run, steps)
            yield rig, head, submit

    def test_it_grows_from_zero_and_shrinks_back(self, cluster, measure, tmp_path):
        def nodes():
            return len(running(head, "/raylet/raylet ")) - 1

        def workers():
            return len(running(head, "ray::RolloutWorker.run"))

        rig, head, submit = cluster
        brake = tmp_path / "brake"
        task = {"env": "tests.toy_envs:Dawdles-v0", "kwargs": {"brake": str(brake), "seconds": 1, "noise": 1}}
        rollouts = {"tasks": [task], "policy": "random", "tau": 1000, "horizon": 100, "seeds": 2}
        sweep = SWEEP | {"agents": {"mine": {"algorithm": HESITANT, "favourite": [0, 1, 2, 3], "brake": str(brake)}}}
        for name, study, count in (("rollouts", rollouts, workers), ("sweep", sweep, nodes)):
            assert nodes() == 0
            (rig.folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
            brake.touch()
            job = rig.start(submit.replace("first", name))
            wait_for(lambda: job.poll() is not None or count() == 3, pause=1)  # noqa: B023
            assert job.poll() is None, job.log.read_text()
            brake.unlink()
            log = rig.finish(job)
            assert ("Waiting for nodes to join" in log, "core_worker.cc" in log) == (True, False), log
            assert_same_results(rig.folder / "runs" / name, measure(study, tmp_path / name).path)
            wait_for(lambda: nodes() == 0, pause=1)

    def test_learners_outlive_a_node_and_go_on_from_their_checkpoints(self, cluster, measure, tmp_path):
        def processes_at(step):
            return list(map(int, re.findall(rf"^{step} (\d+)$", log.read_text(), re.MULTILINE)))

        rig, head, submit = cluster
        (brake := tmp_path / "brake").touch()
        (log := tmp_path / "steps").touch()
        waiting = own("Wanders", log=str(log), waits_at=250, brake=str(brake))
        study = POLES | {"agents": {"mine": waiting, "ppo": {"n_steps": 64, "n_epochs": 1}}, "seeds": 2}
        (rig.folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
        job = rig.start(submit)
        wait_for(lambda: job.poll() is not None or len(processes_at(250)) == 2)
        assert job.poll() is None, job.log.read_text()
        nodes = map(family_of, running(head, "/raylet/raylet "))
        (node,) = (node for node in nodes if processes_at(250)[0] in [process.pid for process in node])
        kill(node)
        brake.unlink()
        assert "Report: " in rig.finish(job)
        assert [len(processes_at(step)) for step in (1, 150, 250, 400)] == [2, 2, 3, 2]
        assert load(rig.folder / "runs/first").manifest["warnings"] == []
        assert_same_results(rig.folder / "runs/first", measure(study, tmp_path / "calm").path)


def test_every_kind_of_fault_leaves_the_results_as_they_were(measure, tmp_path):
    struck = survive(tmp_path, rounds=1, seed=0, run_calmly=measure)
    assert struck == dict.fromkeys((*FAULTS, *DISK_FAULTS, "trial", "ctrl-c in the report"), 1)

"""A run on a cluster whose workers, nodes, aggregator and driver are killed at seeded random moments."""

import itertools
import random
import shlex
import signal
import time
from collections import Counter
from pathlib import Path

import yaml
from ray.tune import ExperimentAnalysis

from pmt_ray import load
from tests.cluster.rig import Rig, assert_same_results, can_mount, family_of, kill, running, wait_for

FAULTS = ("worker", "aggregator", "node", "driver", "ctrl-c")
# As Ray's own test clusters add a node. `ray start --address` will not keep to loopback.
JOINS = """
from ray._private.node import Node
from ray._private.parameter import RayParams
place = {"gcs_address": "127.0.0.1:6379", "node_ip_address": "127.0.0.1", "dashboard_agent_listen_port": 0}
sizes = {"num_cpus": 1, "object_store_memory": 10**8, "min_worker_port": 0, "max_worker_port": 0}
Node(RayParams(**place, **sizes), head=False, shutdown_at_exit=False, spawn_reaper=False)
"""


def study_for(folder, rounds):
    """Long enough, with the brake on, to outlast the faults."""
    slow = {"env": "tests.toy_envs:Dawdles-v0", "kwargs": {"brake": str(folder / "brake"), "seconds": 0.25, "noise": 1}}
    tasks = [slow, {**slow, "kwargs": slow["kwargs"] | {"mean": 2}}]
    study = {"tasks": tasks, "policy": "random", "tau": 501, "horizon": 40, "seeds": 16 * rounds, "starts": 100}
    return study | {"rel_error": [0.3, 0.1], "include": [{"on_return": "resume", "seeds": 2, "rel_error": 0.2}]}


class Disturbed:
    def __init__(self, rig, seed):
        self.rig, self.random, self.killed = rig, random.Random(seed), Counter()
        self.out = rig.folder / "head_only/run"
        self.out.parent.mkdir()
        rig.run("export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=for-this-test")
        self.head = rig.run("ray start --head --num-cpus=0 --include-dashboard=false")
        self.nodes = [self._new_node(), self._new_node()]
        self.driver = self._new_driver()

    def _new_node(self):
        """Where that is allowed, it cannot see the run's folder, as a real node could not."""
        hiding = f"""unshare --mount sh -c 'mount -t tmpfs none {self.out.parent} && exec "$@"' sh """
        return self.rig.start_node(hiding * can_mount() + f"python -c {shlex.quote(JOINS)}")

    def _new_driver(self):
        # A shell leaves SIGINT ignored in what it runs in the background, which the tests may be.
        return self.rig.start(f"env --default-signal=INT pmt run study.yaml --out {self.out} --address 127.0.0.1:6379")

    def _wait_for(self, condition):
        result = wait_for(lambda: self.driver.poll() is not None or condition())
        assert self.driver.poll() is None, self.driver.log.read_text()
        return result

    def _on_nodes(self, title):
        return [process for node in self.nodes for process in running(node, title)]

    def strike(self, fault):
        """Once the run has stored a new block, and so has recovered from the last fault."""
        blocks = len(list(self.out.glob("blocks/*.parquet")))
        self._wait_for(lambda: len(list(self.out.glob("blocks/*.parquet"))) > blocks)
        time.sleep(self.random.uniform(0, 3))
        if fault == "worker":
            kill([self.random.choice(self._wait_for(lambda: self._on_nodes("ray::RolloutWorker.run")))])
        elif fault == "aggregator":
            kill(self._wait_for(lambda: running(self.head, "ray::Aggregator")))
        elif fault == "node":
            kill(family_of(self.nodes.pop(self.random.randrange(2))))
            self.nodes.append(self._new_node())
        else:
            self.driver.send_signal(signal.SIGINT if fault == "ctrl-c" else signal.SIGKILL)
            assert "Traceback" not in self.rig.finish(self.driver, 130 if fault == "ctrl-c" else -9)
            self.driver = self._new_driver()
        self.killed[fault] += 1

    def strike_a_trial(self):
        kill(self._wait_for(lambda: self._on_nodes("ray::ImplicitFunc.train"))[:1])
        self.killed["trial"] += 1


def survive(folder, rounds, seed, run_calmly):
    """Each round has every fault once. Gives how many of each there were."""
    study, order = study_for(folder, rounds), random.Random(seed)
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    (folder / "brake").touch()
    with Rig(folder) as rig:
        run = Disturbed(rig, seed)
        for fault in itertools.chain.from_iterable(order.sample(FAULTS, len(FAULTS)) for _ in range(rounds)):
            run.strike(fault)
        (folder / "brake").unlink()
        run.strike_a_trial()
        rig.finish(run.driver)

    calm = run_calmly(study, folder / "calm").path
    assert_same_results(run.out, calm)
    assert _stored(run.out) == _stored(Path(calm))
    trials = ExperimentAnalysis(str(run.out / "tune")).dataframe()
    assert sorted(trials["config/cell"]) == sorted(set(load(calm).results["cell"]))
    return run.killed


def _stored(folder):
    return {path.name: path.read_bytes() for part in ("blocks", "traces") for path in folder.glob(f"{part}/*.parquet")}

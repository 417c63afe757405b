"""A run on a cluster whose processes are killed, and whose store fails, at seeded random moments."""

import itertools
import random
import shlex
import signal
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import yaml
from ray.tune import ExperimentAnalysis

from pmt_ray import load
from pmt_ray.api import write_report
from pmt_ray.storage import Folder, address_in
from tests.cluster.rig import Rig, assert_same_results, can_mount, family_of, kill, running, wait_for
from tests.cluster.s3 import serving

FAULTS = ("worker", "aggregator", "node", "driver", "ctrl-c")
DISK_FAULTS, S3_FAULTS = ("server",), ("503", "read error")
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
    study = {"tasks": tasks, "policy": "random", "tau": 501, "horizon": 40, "seeds": 12 + 4 * rounds, "starts": 100}
    return study | {"rel_error": [0.3, 0.1], "include": [{"on_return": "resume", "seeds": 2, "rel_error": 0.2}]}


class Disturbed:
    def __init__(self, rig, seed, out, s3):
        self.rig, self.random, self.killed, self.out, self.s3 = rig, random.Random(seed), Counter(), out, s3
        self.blocks = set(out.entries("blocks"))
        rig.run("export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=for-this-test")
        self.head = rig.run("ray start --head --num-cpus=0 --include-dashboard=false")
        self.nodes = [self._new_node(0), self._new_node(1)]
        self.driver = self._new_driver()

    def _new_node(self, place):
        """The first writes to the run's folder itself. The second cannot see it, where hiding it is allowed."""
        hiding = f"""unshare --mount sh -c 'mount -t tmpfs none {self.rig.folder}/head_only && exec "$@"' sh """
        return self.rig.start_node(hiding * (place and can_mount()) + f"python -c {shlex.quote(JOINS)}")

    def _new_driver(self):
        # A shell leaves SIGINT ignored in what it runs in the background, which the tests may be.
        out = shlex.quote(self.out.address)
        return self.rig.start(f"env --default-signal=INT pmt run study.yaml --out {out} --address 127.0.0.1:6379")

    def _restart_driver(self, by):
        self.driver.send_signal(by)
        log = self.rig.finish(self.driver, 130 if by == signal.SIGINT else -9)
        assert log.count("Traceback") == log.count("Trial task failed"), log  # Tune prints one for a killed trial.
        assert "damaged" not in log, log
        self.driver = self._new_driver()

    def _stored_blocks(self):
        before, self.blocks = self.blocks, {name for name in self.out.entries("blocks") if name.endswith(".parquet")}
        assert before <= self.blocks, "a block was deleted"
        return len(self.blocks)

    def _wait_for(self, condition):
        result = wait_for(lambda: self.driver.poll() is not None or condition())
        assert self.driver.poll() is None, self.driver.log.read_text()
        return result

    def _on_nodes(self, title):
        return [process for node in self.nodes for process in running(node, title)]

    def strike(self, fault):
        """Once the run has stored a new block, and so has recovered from the last fault."""
        blocks = self._stored_blocks()
        self._wait_for(lambda: self._stored_blocks() > blocks)
        time.sleep(self.random.uniform(0, 3))
        if fault == "worker":
            kill([self.random.choice(self._wait_for(lambda: self._on_nodes("ray::RolloutWorker.run")))])
        elif fault == "aggregator":
            kill(self._wait_for(lambda: running(self.head, "ray::Aggregator")))
        elif fault == "node":
            kill(family_of(self.nodes[place := self.random.randrange(2)]))
            self.nodes[place] = self._new_node(place)
        elif fault == "server":
            kill(self._wait_for(lambda: running(self.head, "ray::Server")))
        elif fault == "503":
            self._wait_for(self.s3.fail("503", ".", self.random.uniform(1, 8)).is_over)
        elif fault == "read error":
            files = self.random.choice(["blocks/", "blocks/", "manifest.json"])
            failing = self.s3.fail("cut", rf"GET \S*/{files}", self.random.uniform(1, 8))
            self._restart_driver(signal.SIGINT)  # A new one reads all that is stored.
            self._wait_for(failing.is_over)
        else:
            self._restart_driver(signal.SIGINT if fault == "ctrl-c" else signal.SIGKILL)
        self.killed[fault] += 1

    def strike_a_trial(self):
        kill(self._wait_for(lambda: self._on_nodes("ray::ImplicitFunc.train"))[:1])
        self.killed["trial"] += 1

    def strike_the_report(self, earlier):
        """`earlier` are the outputs that the folder had, which must all stay until there is a whole new set."""
        self._wait_for(lambda: "_backend_agg" in Path(f"/proc/{self.driver.pid}/maps").read_text())
        time.sleep(self.random.uniform(0.1, 0.5))
        self._restart_driver(signal.SIGINT)
        assert _outputs(self.out) == earlier
        self.killed["ctrl-c in the report"] += 1


def survive(folder, rounds, seed, run_calmly, on_s3=False):
    """Each round has every fault once. Gives how many of each there were."""
    study, order, faults = (
        study_for(folder, rounds),
        random.Random(seed),
        FAULTS + (S3_FAULTS if on_s3 else DISK_FAULTS),
    )
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    (folder / "head_only").mkdir()
    with ExitStack() as stack:
        rig = stack.enter_context(Rig(folder))
        s3 = stack.enter_context(serving(rig)) if on_s3 else None
        out = Folder.at(s3.address("run") if s3 else folder / "head_only/run")
        write_report([run_calmly(study | {"tau": 7, "seeds": 1, "include": []}, out.address)], out)
        earlier, rollouts = _outputs(out), _files(out, "blocks", "traces")

        (folder / "brake").touch()
        run = Disturbed(rig, seed, out, s3)
        for fault in itertools.chain.from_iterable(order.sample(faults, len(faults)) for _ in range(rounds)):
            run.strike(fault)
        (folder / "brake").unlink()
        run.strike_a_trial()
        for _ in range(rounds):
            run.strike_the_report(earlier)
        rig.finish(run.driver)

        (copy,) = out.entries("earlier-results")
        assert _outputs(Folder.at(address_in(out.address, f"earlier-results/{copy}"))) == earlier
        calm = run_calmly(study, folder / "calm").path
        assert_same_results(out.address, calm)
        assert _files(out, "blocks", "traces") == rollouts | _files(Folder.at(calm), "blocks", "traces")
        trials = ExperimentAnalysis(address_in(out.address, "tune")).dataframe()
        assert sorted(trials["config/cell"]) == sorted(set(load(calm).results["cell"]))
    return run.killed


def _files(folder, *parts):
    return {path: folder.read(path) for part in parts for path in (f"{part}/{name}" for name in folder.entries(part))}


def _outputs(folder):
    names = ("manifest.json", "results.parquet", "tasks.parquet", "comparisons.parquet", "fits.csv", "report.html")
    return {name: folder.read(name) for name in names} | _files(folder, "figures")

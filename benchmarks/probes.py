"""What the checks of a study's tasks cost, beside its rollouts, in processor time and without Ray."""

import tempfile
import time
from pathlib import Path

from benchmarks.side_by_side import Ratios
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.mixing.steadiness import drift_warnings
from pmt_ray.kinds.mixing.vetting import Vetting
from pmt_ray.kinds.table import load_study
from pmt_ray.rollout.in_this_process import InThisProcess
from pmt_ray.rollout.jobs import Rollouts
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder

SMALL = {"tasks": ["CartPole", "Pendulum"], "policy": "random", "tau": 100, "horizon": 20, "seeds": 1}
STUDIES = {
    "Two small tasks": SMALL,
    "Five small MuJoCo tasks": SMALL | {"tasks": ["HalfCheetah", "Hopper", "Walker2d", "Ant", "Swimmer"]},
    **{name: Path(__file__).parent.parent / f"studies/{name}" for name in ("quickstart.yaml", "atari.yaml")},
}


def timed(call, *arguments):
    began = time.process_time()
    call(*arguments)
    return time.process_time() - began


def probe(plan, store):
    vetting = Vetting(plan, store)
    probes = vetting.probes()
    vetting.settle(probes, InThisProcess().probe(probes, plan.players))


def main() -> Ratios:
    print("| Study | Rollouts | Probes and drift test | Share | The same, when all is stored |\n" + "|---" * 5 + "|")
    ratios = []
    for name, study in STUDIES.items():
        with tempfile.TemporaryDirectory() as folder:
            plan, store = plan_study(load_study(study)), Store(Folder.at(folder))
            probe(plan, store)  # The rollouts would have to load the compiled code too.
            first = timed(probe, plan, store)
            work = Rollouts(store, plan.jobs_left(store), plan.traces, plan.players)
            rollouts = timed(InThisProcess().roll_out, work, lambda done, seconds_left: None)
            drift, again = timed(drift_warnings, plan, store), timed(probe, plan, store)
        checks = first + drift
        print(
            f"| {name} | {rollouts:.3g} s | {checks:.2f} s | {checks / rollouts:.1%} | {again + drift:.2f} s |",
            flush=True,
        )
        ratios += [(f"Rollouts ÷ checks, {name}", rollouts / checks, 50)] * name.endswith(".yaml")
    return ratios

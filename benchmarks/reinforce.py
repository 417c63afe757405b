"""CPU time for a training step of REINFORCE: the compiled learner against a plain torch loop for one seed."""

import time

import torch

from benchmarks.side_by_side import Measure, Ratios, medians_in_turns
from pmt_ray.agents.reinforce.learner import Reinforce
from pmt_ray.agents.reinforce.lifetime import Lifetime
from pmt_ray.hashing import generator
from pmt_ray.kinds.reinforce.keys import ReinforceCell
from pmt_ray.kinds.reinforce.runner import progression_of
from tests.agents.reinforce import twins

CELLS = {
    "1 task, every episode": ReinforceCell(num_tasks=1, tau="episode"),
    "30 tasks, τ = 100": ReinforceCell(num_tasks=30, tau=100),
    "1,000 tasks, every episode": ReinforceCell(num_tasks=1000, tau="episode"),
}


def torch_loop(cell, progression):
    policy = twins.torch_policy(Reinforce(progression, cell.course, cell.settings).weights)
    twins.train(policy, progression, cell.course, cell.settings, generator(progression.seed, "training"))


def compiled(cell, progression):
    Reinforce(progression, cell.course, cell.settings).train(cell.course.steps, cell.course.most_visits)


def compiled_and_measured(cell, progression):
    Lifetime(Reinforce(progression, cell.course, cell.settings), progression, cell.course).measure()


def microseconds(contender, cell: ReinforceCell, times: int) -> Measure:
    """Each contender trains the same seed. The quick ones repeat it, to be timed over a fair stretch."""

    def measure(repeat: int) -> float:
        began = time.process_time()
        for _ in range(times):
            contender(cell, progression_of(cell, repeat))
        return 1e6 * (time.process_time() - began) / (times * cell.course.steps)

    return measure


def main() -> Ratios:
    torch.set_num_threads(1)
    contenders = {torch_loop: 1, compiled: 10, compiled_and_measured: 5}
    for contender in contenders:  # to compile and import
        microseconds(contender, ReinforceCell(num_tasks=1000, tau=10, steps=100), 1)(0)
    print("| Cell | torch loop, µs | pmt-ray, µs | Ratio | With every measure, µs | Ratio |\n" + "|---" * 6 + "|")
    ratios = []
    for name, cell in CELLS.items():
        slow, fast, whole = medians_in_turns([microseconds(run, cell, times) for run, times in contenders.items()])
        print(
            f"| {name} | {slow:.0f} | {fast:.1f} | {slow / fast:.0f} | {whole:.1f} | {slow / whole:.0f} |", flush=True
        )
        ratios.append(slow / fast)
    return [("REINFORCE ÷ a plain torch loop, worst case", min(ratios), 25)]

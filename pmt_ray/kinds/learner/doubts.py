"""Warnings about a learner run that its tables alone do not show. They are stored in its manifest."""

import math
from collections.abc import Iterator, Sequence

from pmt_ray.kinds.learner.baseline_shares import unequal_shares
from pmt_ray.kinds.learner.cell import Cell
from pmt_ray.kinds.learner.tables import Finished
from pmt_ray.report.text_table import setting
from pmt_ray.report.words import listed
from pmt_ray.storage import Folder

# Each t_ret has a noise of a tenth or so, whatever its episodes.
_TELLING_FACTOR = 1.5
# A doubt that ends with this is only a note.
ANOTHER_SAMPLE = "Its result is another sample of the same process."


def doubts(cells: Sequence[Cell], results: Sequence[Finished], folder: Folder) -> list[str]:
    """Each once, however many trials and agents it holds for."""
    agents: dict[tuple[str, str], dict[str, None]] = {}
    for each in results:
        for words in _of_a_trial(cells[each.cell], each):
            agents.setdefault(words, {})[cells[each.cell].agent.name] = None
    found = []
    for (before, after), (first, *others) in agents.items():
        also = f" (like {', '.join(others)})" if others else ""
        found.append(f"{before}{first}{also} {after}")
    return [*found, *unequal_shares(cells, results, folder), *_of_few_episodes(cells, results)]


def _of_a_trial(cell: Cell, each: Finished) -> Iterator[tuple[str, str]]:
    """The words before the agent's name, and those after it."""
    if not each.stored["is_exact"]:
        yield (
            "A trial of ",
            "was stopped, and could not go on exactly as it would have, because a task does not follow its seed. "
            + ANOTHER_SAMPLE,
        )
    yield from (("", text) for text in each.stored["doubts"])
    if not cell.keys.tau and each.stored["visits"] == 1 < cell.keys.size and not each.has_diverged:
        yield (
            "Under tau: episode, no episode of ",
            "ended, so its task never changed, and that cell is no baseline. Give the tasks max_episode_steps in "
            "their kwargs.",
        )
    if "HerReplayBuffer" in str(each.point.written) and cell.keys.size > 1:
        yield (
            "",
            "relabels every step by the compute_reward of the task that it is in. Its replayed rewards are wrong "
            "unless that is the same in all tasks. If it is not, use another replay buffer.",
        )
    holds_all = each.stored["buffer_steps"] * each.point.count_envs >= cell.keys.steps
    if holds_all and each.point.written.get("replay") == "reservoir":
        yield (
            "The buffer of ",
            "holds every step of its training, so replay: reservoir does just what fifo does. Lower buffer_size.",
        )


def _of_few_episodes(cells: Sequence[Cell], results: Sequence[Finished]) -> Iterator[str]:
    """Few episodes hide some of a task's variance, and their luck passes for a difference between tasks."""
    logs: dict[int, list[float]] = {}
    for each in results:
        ratios = [] if each.has_diverged else [time / each.times.along[-1] for time in each.times.of_quarters]
        logs.setdefault(each.cell, []).extend(math.log(ratio) for ratio in ratios if not math.isnan(ratio))
    factors = {cell: math.exp(math.hypot(*own) / math.sqrt(len(own))) for cell, own in logs.items() if own}
    if moved := [cells[cell] for cell, factor in factors.items() if factor > _TELLING_FACTOR]:
        places = listed(f"{cell.agent.name} at τ = {setting('tau', cell.keys.tau)}" for cell in moved)
        # A mixing study takes no `tau: episode`.
        otherwise = " At a fixed τ, you can instead measure the kept policy in a mixing study."
        yield (
            f"t_ret rests on too few episodes for {places}. A quarter of the final policy's episodes, as other "
            f"checkpoints have, gives one that typically differs by a factor of up to {max(factors.values()):.2g}. "
            f"Raise evaluation_steps.{otherwise * any(cell.keys.tau for cell in moved)}"
        )

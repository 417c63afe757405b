"""Playing a frozen policy on each task, in batches and for whole episodes, on seeds that training never uses."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pmt_ray.agents.learners.protocol import Diverged, Frozen
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import seed_sequence
from pmt_ray.policies.actions import BadAction, stray_actions
from pmt_ray.policies.own import state_of
from pmt_ray.policies.protocol import Loading, Player
from pmt_ray.rollout.generators import generators_with, way_back
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES
from pmt_ray.rollout.steps import Steps

FEWEST_LANES = 2
# The final policy gets this many times as much, because the headline results rest on it.
FINAL_EFFORT = 4
_WITHOUT_A_LIMIT, _LONGEST_GUESS = 1000, 2000
_HAS_MEMORY = (
    "has a policy that changes as it acts. It plays several environments at once, so if it remembers earlier steps, "
    "its scores are wrong. Have policy() return a function of the observation alone, and keep memory there."
)


def guess_episode_steps(task: Task) -> int:
    return min(task.time_limit or _WITHOUT_A_LIMIT, _LONGEST_GUESS)


@dataclass(frozen=True)
class Played:
    """What a policy earned in some episodes of one task."""

    rewards: NDArray[np.float64]  # of some episodes, end to end
    lengths: NDArray[np.int64]
    returns: NDArray[np.float64]  # of those that ended. Any other was cut off

    def scores(self) -> dict[str, float]:
        """The reward rate and the mean return.

        The rate is all reward over all steps, which is the long-run rate of a task that restarts after each episode.
        """
        mean_return = float(self.returns.mean()) if len(self.returns) else math.nan
        return {"reward_rate": float(self.rewards.mean()), "episode_return": mean_return}


class Evaluator:
    """Plays frozen policies on the tasks. A task has the same seeds for each, so luck cancels between checkpoints."""

    def __init__(self, tasks: Sequence[Task], labels: Sequence[str], loading: Loading, steps: int, seed: int):
        self._tasks, self._labels, self._loading, self._steps, self._seed = tasks, labels, loading, steps, seed
        self._shards: dict[int, Shard] = {}
        self.doubts: set[str] = set()  # about the policies. Each goes on from the agent's name

    def play(self, frozen: Frozen, places: Iterable[int], effort: int = 1) -> list[Played]:
        """What the policy earns on each task at these `places` in the list. `effort` multiplies the steps.

        The process's generators are left as they were, so that this has no effect on training.
        """
        restore, played = way_back(generators_with({})), []
        shared: Player | None = None
        try:
            for place in places:
                task = self._tasks[place]
                player = replace(shared, task=task) if shared else frozen(task, self._loading)
                shared = player if player.task is task else None
                played.append(self._played(place, player, effort))
        except InputError as error:
            if isinstance(error.__context__, BadAction):
                raise Diverged from error
            raise
        finally:
            restore()
        return played

    def close(self) -> None:
        while self._shards:
            self._shards.popitem()[1].close()

    def _played(self, place: int, player: Player, effort: int) -> Played:
        if place not in self._shards:
            self._shards[place] = Shard(player, self._labels[place])
        shard, task = self._shards[place], self._tasks[place]
        shard.hand_to(player)
        lanes = min(effort * max(self._steps // guess_episode_steps(task), FEWEST_LANES), LANES)
        seeds = [seed_sequence(self._seed, "evaluation", place, lane) for lane in range(lanes)]
        longest = math.inf if task.time_limit else max(self._steps, _WITHOUT_A_LIMIT)
        theirs = getattr(player.policy, "theirs", None) if effort == FINAL_EFFORT else None
        before = state_of(theirs)
        try:
            played = whole_episodes(shard, seeds, math.ceil(effort * self._steps / lanes), longest)
        finally:
            shard.rest()
        if effort == FINAL_EFFORT:
            self.doubts.update(f"has a policy that gave {text}" for text in stray_actions(player))
            if state_of(theirs) != before:
                self.doubts.add(_HAS_MEMORY)
        return played


def whole_episodes(shard: Shard, seeds: Sequence[np.random.SeedSequence], least: int, longest: float) -> Played:
    """Episodes from a lane for each seed, which takes `least` steps and then plays its episode out.

    An episode is cut off only once it has lasted `longest` steps. Stopping after a set number of steps would favour the
    beginnings of episodes, and dropping the last episode would favour the short ones.
    """
    lanes = shard.reset(seeds)
    parts: list[list[Steps]] = [[] for _ in lanes]
    going, count, taken = list(range(len(lanes))), least, 0
    while going:
        steps, before, going = shard.advance([lanes[row] for row in going], count), going, []
        first = max(0, least - 1 - taken)
        for place, row in enumerate(before):
            own = steps[place]
            ends = np.flatnonzero(~np.isnan(own.episode_returns[first:]))
            parts[row].append(own[: first + ends[0] + 1] if len(ends) else own)
            if not len(ends) and lanes[row].episode_steps < longest:
                going.append(row)
        taken += count
        count = min(2 + (taken - least) // 2, 128)  # What a lane takes past its end is wasted.
    played = Steps.join([part for own in parts for part in own])
    has_ended = ~np.isnan(played.episode_returns)
    ends_of_lanes = np.cumsum([sum(len(part.rewards) for part in own) for own in parts])
    lengths = np.diff(np.union1d(np.flatnonzero(has_ended) + 1, ends_of_lanes), prepend=0)
    return Played(played.rewards, lengths, played.episode_returns[has_ended])

"""Finding out why a player failed its probe, by experiments on new instances.

An *instance* is one copy of the task's environment, and a *play* is a short recording of some visits (see `plays`).
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pmt_ray.hashing import seed_sequence
from pmt_ray.policies.protocol import Player, Policy
from pmt_ray.rollout.generators import own_generators, own_numbers, seed_generators, shared_generators, states_of
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.plays import Play, agree, play

ONE, OTHER = seed_sequence(0, "probe", 0), seed_sequence(0, "probe", 1)
# A few coin flips can agree by chance, and pass for state. So a refusal needs the same finding this many more times.
_CONFIRMATIONS = 5
_USE_THE_SEED = (
    "Call super().reset(seed=seed) in reset, and draw from self.np_random. "
    "A policy draws from the rngs that it is given."
)
_WILL_NOT_REPEAT = "Its visits look independent, but results will not repeat exactly"


@dataclass(frozen=True)
class Fault:
    """A broken rule, in words that follow the task's name."""

    text: str
    # Whether visits are copies of each other, or depend on each other, so that a result would be wrong.
    is_fatal: bool

    def unproved(self) -> "Fault":
        """The same fault as a warning, for when the probe's rewards did not show it."""
        return Fault(f"{self.text} In the probe, only its observations showed this.", False) if self.is_fatal else self


def same_noise(generator: str) -> str:
    """The text of the fault that `generator` gives every visit the same random numbers."""
    return (
        f"ignores its seed: {generator} starts in the same state in every instance, so visits or episodes draw copies "
        f"of the same random numbers. {_USE_THE_SEED}"
    )


_UNSEEDED = Fault(
    f"plays differently twice from one seed. {_WILL_NOT_REPEAT}, and stored rollouts cannot be checked by playing "
    f"them again: after a change to it, use a new --out. {_USE_THE_SEED}",
    False,
)


@dataclass(frozen=True)
class Inquiry:
    player: Player
    # As it was before any use. It may be what is at fault, so each experiment has a copy of its own.
    copy_of_policy: Callable[[], Policy]
    label: str
    steps: int
    resets: bool

    def verdict(self, first: Play, copying: Sequence[str], unseeded: Sequence[str]) -> tuple[bool, list[Fault]]:
        """Whether new instances repeat the `first` play, and the faults that were found.

        `copying` and `unseeded` name the generators that the probe suspects.
        """
        repeats, faults = found = self._look(first, copying, unseeded)
        if any(fault.is_fatal for fault in faults):
            again = (self._look(first, copying, unseeded) for _ in range(_CONFIRMATIONS))
            return found if all(each == found for each in again) else (False, [_UNSEEDED])
        return repeats, faults

    def _look(self, first: Play, copying: Sequence[str], unseeded: Sequence[str]) -> tuple[bool, list[Fault]]:
        (one, states), (other, other_states) = self._first_visits(), self._first_visits()
        if any(states.get(name) != other_states.get(name) for name in unseeded):
            return False, [_UNSEEDED]
        if agree(one, other) and agree(one, first):
            return True, [Fault(same_noise(copying[0]), True)] if copying else list(self._faults(one))
        if agree(one, other) or not agree(*self._plays([ONE, OTHER], [ONE, OTHER])):
            return False, [_UNSEEDED]
        text = (
            "differs from one instance to the next, so visits on the same instance depend on each other. "
            "Make its random choices in reset, from self.np_random, or fix them with a seed in its kwargs."
        )
        return False, [Fault(text, True)]

    def _faults(self, side_by_side: Play) -> Iterator[Fault]:
        """The faults of a player whose new instances repeat."""
        new, used, _, after_another = self._plays([ONE], [ONE], [OTHER], [ONE])
        if not agree(new, side_by_side):
            yield self._side_by_side()
        if self.resets and not (agree(new, used) and agree(new, after_another)):
            yield self._after_use(new, used, after_another)

    def _side_by_side(self) -> Fault:
        """Why an instance plays differently beside another than alone."""
        with self._new_shard() as (shard, player):
            # Looked up each time, because a reset may put a new one in a module's variable.
            shared = partial(shared_generators, shard.reset([OTHER])[0].env, player)
            after_other = states_of(shared())
            seed_generators(shared(), [ONE])
            untouched, lanes = states_of(shared()), shard.reset([ONE])
            after_one = states_of(shared())
            shard.advance(lanes, self.steps)
            drawn = [name for name, state in states_of(shared()).items() if state != untouched.get(name, state)]
        if not drawn:
            return Fault(
                "plays differently beside another instance than alone, so visits depend on each other. Keep state "
                "on the instance, not on its class or module. A policy keeps it in the memories that it is given.",
                True,
            )
        if fixed := [name for name in drawn if after_one.get(name) == after_other.get(name)]:
            return Fault(same_noise(fixed[0]), True)
        return Fault(f"draws from {drawn[0]}, which all instances share. {_WILL_NOT_REPEAT}. {_USE_THE_SEED}", False)

    def _after_use(self, new: Play, used: Play, after_another: Play) -> Fault:
        """Why an instance plays differently from one seed once it has been used."""
        numbers, reseeded = [], []
        with self._new_shard() as (shard, player):
            env = shard.reset([ONE])[0].env
            for _ in range(2):
                seed_generators(own_generators(env), [ONE])
                lanes = shard.reset([ONE])
                numbers.append({name: _items(value) for name, value in own_numbers(env, player).items()})
                reseeded.append(play(shard, lanes, self.steps))
        if agree(*reseeded):
            return Fault(f"has a generator that not every reset seeds. {_WILL_NOT_REPEAT}. {_USE_THE_SEED}", False)

        before, after = numbers
        kept = [name for name in after if after[name] != before.get(name)]
        cause = "keeps state across resets" + (f" ({', '.join(kept[:3])})" if kept else "")
        fix = "Have reset(seed=...) set all of its state. A policy keeps state in the memories that it is given."
        if shuffled := [name for name in kept if sorted(after[name]) == sorted(before.get(name, []))]:
            return Fault(f"shuffles {shuffled[0]} from its last order. {_WILL_NOT_REPEAT}. {fix}", False)
        late = np.s_[:, self.steps // 2 :]
        if agree(new[late], used[late]) and agree(new[late], after_another[late]):
            return Fault(f"{cause}, which shows only in a visit's first steps. {_WILL_NOT_REPEAT}. {fix}", False)
        advice = "If the state is meant to last, use on_return: resume."
        return Fault(f"{cause}, so its visits depend on each other. {fix} {advice}", True)

    def _first_visits(self) -> tuple[Play, dict[str, str]]:
        """A play of two new instances, and the states in which it leaves the first one's generators."""
        with self._new_shard() as (shard, _):
            lanes = shard.reset([ONE, OTHER])
            return play(shard, lanes, self.steps), states_of(own_generators(lanes[0].env))

    def _plays(self, *rounds: Sequence[np.random.SeedSequence]) -> list[Play]:
        """A play from each list of seeds in turn, all on the same new instances."""
        with self._new_shard() as (shard, _):
            return [play(shard, shard.reset(seeds), self.steps) for seeds in rounds]

    @contextmanager
    def _new_shard(self) -> Iterator[tuple[Shard, Player]]:
        player = replace(self.player, policy=self.copy_of_policy())
        with closing(Shard(player, self.label)) as shard:
            yield shard, player


def _items(value: Any) -> list[str]:
    """The items of a number, a list or an array as text, or as many of them as are quick to compare."""
    return list(map(repr, value[:10_000] if isinstance(value, list) else np.ravel(value)[:10_000].tolist()))

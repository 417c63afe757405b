"""A chain's stationary distribution μ, its gain ρ = lim (r + Pr + … + Pᵗr)/t, and its bias Σₜ(Pᵗr − ρ)."""

from contextlib import suppress

import numpy as np
from scipy import sparse

from pmt_ray.chains.chain import Chain, States, Vector
from pmt_ray.chains.elimination import Elimination, Trapped, elimination_order
from pmt_ray.chains.graph import class_labels
from pmt_ray.chains.limits import MOST_HITTING_STATES, MOST_STEPPING_WORK

_MOST_SERIES_STEPS = 2000


class Factored:
    """The long run of any chain, from a sparse factorisation.

    Each recurrent class is measured by the excursions from one of its states, its *anchor*.
    """

    def __init__(self, chain: Chain, order: States | None = None):
        self.chain, self._labels = chain, class_labels(chain)
        self._order = elimination_order(chain) if order is None else order
        recurrent = np.flatnonzero(self._labels >= 0)
        self._members = sparse.csr_array(
            (np.ones(len(recurrent)), (self._labels[recurrent], recurrent)), shape=(self._labels.max() + 1, len(chain))
        )
        # Excursions from a rare anchor are so long that sums over them cancel, so it must be a common state.
        guess = np.ones(len(chain))
        for _ in range(20):
            guess = (guess + chain.push(guess)) / 2
        with suppress(Trapped):
            if self._anchor_by(guess) < 1e3:
                return
        leaking = Elimination(chain, np.empty(0, np.intp), self._order, leak=1e-250)
        if not np.isfinite(self._anchor_by(leaking.visits(np.ones(len(chain))))):
            raise Trapped

    def _anchor_by(self, weights: Vector) -> float:
        """Anchor at the heaviest states. Gives how much more common the commonest state is than its anchor."""
        ranked = np.lexsort((-weights, self._labels))
        self.anchors = ranked[np.searchsorted(self._labels[ranked], np.arange(self._members.shape[0]))]
        self.solver = Elimination(self.chain, self.anchors, self._order)
        at_anchors = self._at_anchors(np.ones(len(self.anchors)))
        visits = at_anchors + self.solver.visits(self.chain.push(at_anchors))
        with np.errstate(invalid="ignore"):
            self.stationary = visits / (self._members @ visits)[self._labels]  # within each class
        return float(visits.max())

    def _at_anchors(self, values: Vector) -> Vector:
        result = np.zeros((len(self.chain), *values.shape[1:]))
        result[self.anchors] = values
        return result

    def gain(self, rewards: Vector) -> Vector:
        """The long-run mean of `rewards`, from each state."""
        by_class = self._members.multiply(self.stationary) @ rewards
        if len(self.anchors) == 1:
            return np.broadcast_to(by_class, rewards.shape)
        known = self._at_anchors(by_class)
        return known + self.solver.until_fixed(self.chain.apply(known))

    def bias(self, rewards: Vector) -> Vector:
        """Σₜ(Pᵗr − ρ) from each state: how much more it earns in all than the gain would give."""
        relative = self.solver.until_fixed(rewards - self.gain(rewards))
        return relative - self.gain(relative)

    def slowed(self, values: Vector) -> Vector:
        """`values` with more weight on the chain's slow modes."""
        return self.bias(values)


class Summed:
    """The long run of an irreducible chain that mixes within `steps` lazy steps, from a sum over those steps.

    The factors of such a chain tend to be dense.
    """

    def __init__(self, chain: Chain, steps: int):
        self.chain, self._lazy, self._steps = chain, chain.lazy(), steps
        mass = np.ones(len(chain))
        for _ in range(steps):
            mass = self._lazy.push(mass)
        self.stationary = mass / mass.sum()

    def gain(self, rewards: Vector) -> Vector:
        return np.broadcast_to(self.stationary @ rewards, rewards.shape)

    def bias(self, rewards: Vector) -> Vector:
        term, total = rewards - self.gain(rewards), np.zeros(rewards.shape)
        for _ in range(self._steps):
            total, term = total + term / 2, self._lazy.apply(term)
        return total - self.gain(total)

    def slowed(self, values: Vector) -> Vector:
        for _ in range(1 + self._steps // 100):
            values = self._lazy.apply(values)
        return values - self.gain(values)


LongRun = Factored | Summed


def long_run_of(chain: Chain) -> LongRun:
    """The chain's long run: summed if it is large and mixes quickly, and otherwise factored."""
    steps = _steps_to_forget(chain) if len(chain) > MOST_HITTING_STATES else None
    return Summed(chain, steps) if steps else Factored(chain)


def _steps_to_forget(chain: Chain) -> int | None:
    """The lazy steps after which random values look the same from every start, to rounding. None if that takes long."""
    lazy, values = chain.lazy(), np.random.default_rng(0).standard_normal((len(chain), 2))
    most, spread = min(_MOST_SERIES_STEPS, MOST_STEPPING_WORK // chain.work_per_step), np.inf
    for step in range(1, most + 1):
        values = lazy.apply(values)
        if step % 25 == 0:
            values -= values.mean(axis=0)
            earlier, spread = spread, float(abs(values).max())
            if spread < 1e-18:
                return step
            if spread >= earlier or spread * (spread / earlier) ** ((most - step) / 25) > 1e-18:
                break
    return None

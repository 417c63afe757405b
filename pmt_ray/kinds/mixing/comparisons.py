"""The differences between the reward rates of cells that differ only in their policy."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pmt_ray.hashing import digest
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.mixing.rates import RATES_REVISION, CellRates, interval, steps_to_know
from pmt_ray.kinds.mixing.reading import sample_of
from pmt_ray.mixing.rate_interval import Sampling
from pmt_ray.rollout.store import Store

# The keys that say which policy plays, and how.
POLICY_KEYS = ("policy", "zoo_dir", "actions", "device", "trust")
COLUMNS = ("difference", "difference_low", "difference_high", "steps_shared", "steps_separate")
UNBOUNDED = dict(zip(COLUMNS[1:], (-math.inf, math.inf, math.nan, math.nan), strict=True))


@dataclass(frozen=True)
class Comparison:
    """All that decides one cell's rate less its baseline's, as a mean over seeds."""

    traces: list[tuple[str, str]]  # for each seed, those of the two rates
    sampling: Sampling
    subsets_differ: bool
    revision: int = RATES_REVISION
    later_settings: tuple = ()

    @classmethod
    def of(cls, cell: CellRates, baseline: CellRates) -> "Comparison":
        return cls(list(zip(cell.traces, baseline.traces, strict=True)), cell.sampling, cell.subsets_differ)

    def compute(self, store: Store) -> dict[str, float]:
        errors, variances = [], []
        for names in self.traces:
            own, baseline = (sample_of(store.read_trace(name), self.sampling) for name in names)
            errors.append((gap := own - baseline).error)
            between, within = np.add(own.variance_parts, baseline.variance_parts)
            variances.append((gap.variance_parts[0] + within, between + within))
        difference = float(np.mean([error.rate for error in errors]))
        is_blind = np.all([error.is_blind for error in errors], axis=0).any()
        steps = [
            math.nan if is_blind or not difference else steps_to_know(variance, abs(difference), self.sampling)
            for variance in np.mean(variances, axis=0).tolist()
        ]
        ends = interval(difference, errors, self.subsets_differ)
        return dict(zip(COLUMNS, (difference, *ends, *steps), strict=True))


def pairs_of(cells: Sequence[MixingCell]) -> Iterator[tuple[int, int]]:
    """The numbers of each cell and of its baseline: the first cell that differs from it only in its policy."""
    firsts: dict[str, int] = {}
    for number, cell in enumerate(cells):
        others = digest(cell.columns() | dict.fromkeys(POLICY_KEYS))
        if (baseline := firsts.setdefault(others, number)) != number:
            yield number, baseline

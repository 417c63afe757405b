"""Every measure of a chain, each with a true value or the reason why it has none."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.chains.chain import Chain, States, Vector
from pmt_ray.chains.graph import graph_diameter, period, recurrent_classes
from pmt_ray.chains.hitting import hitting_times, marginal_diameter
from pmt_ray.chains.limits import Skipped
from pmt_ray.chains.long_run import LongRun, long_run_of
from pmt_ray.chains.mixing_times import cesaro_time, mixing_time
from pmt_ray.chains.powers import Powers
from pmt_ray.chains.regions import MOST_EXACT_STATES, exact_bottleneck_ratio, region_measures, swept_bottleneck_ratio
from pmt_ray.chains.return_time import expected_return_time
from pmt_ray.chains.spectrum import spectral_gap

SCALARS = (
    *("num_states", "recurrent_states", "period", "gain", "bias_span", "t_mix", "t_cesaro", "t_ret", "spectral_gap"),
    *("hitting_diameter", "graph_diameter", "best_diameter", "task_diameter", "within_task_diameter"),
    *("bottleneck_ratio", "bottleneck_is_bound", "region_mass", "boundary_mass", "interior_mass", "boundary_states"),
    *("residence_time", "region_bottleneck_ratio"),
)
ARRAYS = ("stationary", "bias", "hitting_times")


@dataclass(frozen=True)
class Question:
    """What the user asks of a chain: the error allowed, and the groups of states to measure."""

    epsilon: float = 0.25
    rel_error: float | None = None  # for t_ret, in place of epsilon
    has_rewards: bool = True
    # Each of these has an entry for each state.
    start: Vector | None = None
    region: NDArray[np.bool_] | None = None
    tasks: States | None = None
    within_task: States | None = None


@dataclass
class Measures:
    values: dict[str, Any] = field(default_factory=lambda: dict.fromkeys((*SCALARS, *ARRAYS)))
    notes: list[str] = field(default_factory=list)
    long_run: LongRun | None = None  # on the recurrent class

    def attempt(self, name: str, calculate: Callable[[], Any]) -> Any:
        """What `calculate` gives, or None and a note."""
        try:
            return calculate()
        except Skipped as reason:
            self.notes.append(f"{name}: skipped, because {reason}.")
            return None

    def put(self, name: str, calculate: Callable[[], Any]) -> None:
        self.values[name] = self.attempt(name, calculate)


def measure_chain(whole: Chain, question: Question) -> Measures:
    """Every measure of the chain's recurrent class. If it has several, a note says what that rules out."""
    result, (classes, states) = Measures(), recurrent_classes(whole, question.start)
    result.values |= {"num_states": len(whole), "recurrent_states": len(states)}
    if classes > 1:
        never = dict.fromkeys(("t_mix", "t_cesaro", "hitting_diameter", "graph_diameter"), math.inf)
        result.values |= never | {"spectral_gap": 0.0, "bottleneck_ratio": 0.0, "bottleneck_is_bound": False}
        result.notes.append(
            f"The chain is reducible: it has {classes:,} recurrent classes that never meet. So {', '.join(never)} are "
            "infinite, and stationary, gain, bias and t_ret depend on the start. Give one class, or add smoothing."
        )
        return result
    if len(states) < len(whole):
        result.notes.append(
            f"The measures are those of the recurrent class. Transient states, {len(whole) - len(states):,} here, "
            "are left out as starts and as targets."
        )
    chain = whole.on(states)
    result.values["period"] = period(chain)
    result.put("graph_diameter", lambda: graph_diameter(chain))
    if result.values["period"] > 1:
        result.values |= {"t_mix": math.inf, "spectral_gap": 0.0}
        result.notes.append(
            f"t_mix: infinite, because the chain is periodic, with period {result.values['period']:,}. "
            "Use t_cesaro, or the lazy chain."
        )
    result.long_run = result.attempt("stationary, and every measure that needs it", lambda: long_run_of(chain))
    if result.long_run:
        result.values["stationary"] = _spread(result.long_run.stationary, states, len(whole), 0.0)
        _times(result, result.long_run, question, states)
        _geometry(result, result.long_run, question, states)
    return result


def _times(result: Measures, long_run: LongRun, question: Question, states: States) -> None:
    chain, powers = long_run.chain, Powers(long_run.chain)
    if result.values["period"] == 1:
        result.put("t_mix", lambda: mixing_time(powers, long_run.stationary, question.epsilon))
        result.put("spectral_gap", lambda: spectral_gap(long_run))
    result.put("t_cesaro", lambda: cesaro_time(powers, long_run, question.epsilon))
    if not question.has_rewards:
        result.notes.append("t_ret, gain and bias: skipped, because no rewards were given.")
        return
    gain, bias = float(long_run.stationary @ chain.rewards), long_run.bias(chain.rewards)
    result.values |= {"gain": gain, "bias_span": float(np.ptp(bias))}
    result.values["bias"] = _spread(bias, states, result.values["num_states"], math.nan)
    if question.rel_error and abs(gain) <= 1e-12 * (long_run.stationary @ abs(chain.rewards)):
        result.notes.append("t_ret: skipped, because the gain is 0, and no error is a share of that. Give epsilon.")
        return
    epsilon = question.rel_error * abs(gain) if question.rel_error else question.epsilon
    result.put("t_ret", lambda: expected_return_time(chain, powers, bias, gain, epsilon))


def _geometry(result: Measures, long_run: LongRun, question: Question, states: States) -> None:
    if (times := result.attempt("hitting_diameter", lambda: hitting_times(long_run))) is not None:
        result.values |= {"hitting_times": times, "hitting_diameter": float(times.max())}
    for name, labels in (("task_diameter", question.tasks), ("within_task_diameter", question.within_task)):
        if labels is not None:
            result.put(name, partial(marginal_diameter, long_run, labels[states]))
    if question.region is not None:
        result.values |= region_measures(long_run, question.region[states])
    if len(states) == 1:
        result.notes.append("bottleneck_ratio: skipped, because one state cannot be cut in two.")
        return
    is_bound = result.values["bottleneck_is_bound"] = len(states) > MOST_EXACT_STATES
    result.values["bottleneck_ratio"] = (swept_bottleneck_ratio if is_bound else exact_bottleneck_ratio)(long_run)
    if is_bound:
        result.notes.append(
            f"bottleneck_ratio: an upper bound, from a sweep cut. It is exact only up to {MOST_EXACT_STATES} states."
        )


def _spread(values: Vector, states: States, size: int, elsewhere: float) -> Vector:
    result = np.full(size, elsewhere)
    result[states] = values
    return result

"""Exact measures at size: a 100,000-state grid chain, and a mixing time above 10⁵ beside stepping the matrix."""

import resource
import time

import numpy as np
from scipy import sparse

from benchmarks.side_by_side import Ratios
from pmt_ray.chains.chain import Chain
from pmt_ray.chains.long_run import long_run_of
from pmt_ray.chains.mdp import chain_of, uniform_policy
from pmt_ray.chains.mixing_times import mixing_time
from pmt_ray.chains.optimal import optimal_policy
from pmt_ray.chains.powers import Powers
from pmt_ray.chains.spectrum import spectral_gap
from pmt_ray.envs.grid_model import exact_model
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import draw_world
from tests.chains import twins

# Stepping would take hours, and every step costs the same.
STEPS_TIMED = 50


def grid_chain(size: int, policy: str) -> str:
    marks = [time.process_time()]
    mdp = exact_model(draw_world(GridSpec(family="spatial", size=size), seed=0))
    chain = chain_of(mdp, optimal_policy(mdp) if policy == "optimal" else uniform_policy(mdp))
    marks.append(time.process_time())
    long_run = long_run_of(chain)
    gain, bias = long_run.gain(chain.rewards), long_run.bias(chain.rewards)
    marks.append(time.process_time())
    gap = spectral_gap(long_run)
    marks.append(time.process_time())
    residual = abs(chain.rewards - gain + chain.apply(bias) - bias).max()
    seconds = " | ".join(f"{span:.1f} s" for span in (*np.diff(marks), marks[-1] - marks[0]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return f"| {policy} | {len(chain):,} | {seconds} | {peak:,.0f} MB | {gap:.3g} | {residual:.0e} |"


def slow_chain(size: int) -> float:
    """A lazy ring is the worst case: every start is alike, so none mixes early and is dropped."""
    chain = Chain(sparse.csr_array(twins.ring(size)), np.zeros(size))
    began = time.process_time()
    stationary = long_run_of(chain).stationary
    t_mix = mixing_time(Powers(chain), stationary, 0.25)
    fast = time.process_time() - began

    rows, began = np.eye(size), time.process_time()
    for _ in range(STEPS_TIMED):
        rows = chain.matrix @ rows
        twins.distance(rows, stationary)
    stepping = (time.process_time() - began) / STEPS_TIMED * t_mix
    print(f"t_mix = {t_mix:,} on {size:,} states takes {fast:.1f} s, against {stepping:,.0f} s.")
    return stepping / fast


def main() -> Ratios:
    grid_chain(30, "optimal")  # compiles
    print("| Policy | States | Model and policy | μ, gain, bias | Gap | All | Peak memory | Gap found | Residual |")
    print("|---" * 9 + "|")
    for name in ("uniform", "optimal"):
        print(grid_chain(317, name), flush=True)
    return [("An exact t_mix ÷ stepping the matrix", slow_chain(2000), 100)]

"""A step of ρ-learning against the literal form, which solves for a steady state for each action."""

import time
from functools import partial

from benchmarks.side_by_side import Ratios, medians_in_turns
from pmt_ray.agents.tabular.catalogue import make_built_in
from pmt_ray.agents.tabular.life import Life
from pmt_ray.agents.tabular.walk import take
from pmt_ray.envs.grid_spec import GridSpec
from tests.agents.tabular.twins import LiteralRho

WORLDS = [GridSpec(family="bottleneck", size=5, rooms=16), GridSpec(family="spatial", size=25)]
AGENTS = {"on_policy_rho": {"epsilon": 0.1}, "off_policy_rho": {"epsilon": 0.1, "batch": 5}}
# The fast form has a whole life, with its fresh inverses. A literal step costs the same at any age.
FAST_STEPS, LITERAL_IMPROVEMENTS = 100_000, 100


def make_literal(settings, states, steps, rng):
    learner = LiteralRho(states, 4, rng, **settings)

    def live(walk):
        for step in range(len(walk.rewards)):
            action = learner.act(state := walk.seen[step])
            learner.learn(state, action, *take(walk, step, action))

    return live


def microseconds_a_step(spec, make, steps, repeat):
    """Processor time, which other work on the machine disturbs less than the clock."""
    began = time.process_time()
    Life(spec, make, steps, seed=0, repeat=repeat).run_to(steps)
    return (time.process_time() - began) / steps * 1e6


def main() -> Ratios:
    print("| States | Agent | Literal, µs a step | pmt-ray, µs a step | Ratio |\n" + "|---" * 5 + "|")
    ratios = []
    for spec in WORLDS:
        for name, settings in AGENTS.items():
            literal, fast = partial(make_literal, settings), partial(make_built_in, name, settings)
            for make in (literal, fast):  # to compile
                microseconds_a_step(spec, make, 1, 0)
            literal_steps = LITERAL_IMPROVEMENTS // settings.get("batch", 1)
            slow, quick = medians_in_turns(
                [partial(microseconds_a_step, spec, *each) for each in ((literal, literal_steps), (fast, FAST_STEPS))]
            )
            ratios.append(slow / quick)
            print(f"| {spec.num_observations} | {name} | {slow:,.0f} | {quick:.1f} | {slow / quick:,.0f} |", flush=True)
    return [("ρ-learning ÷ the literal form, worst case", min(ratios), 200)]

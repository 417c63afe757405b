"""Taking a compiled learner and its twin through the same world, a step at a time."""

import numpy as np

from pmt_ray.agents.tabular.catalogue import BUILT_IN
from pmt_ray.agents.tabular.walk import new_walk
from pmt_ray.envs.grid_world import draw_world, first_states, observe, step


def in_lockstep(name, settings, twin_class, spec, steps):
    """Yields the learner and the twin after each step. The learner moves first, so the twin may look at it."""
    world, rng = draw_world(spec, seed=1), np.random.default_rng(2)
    learner = BUILT_IN[name].new(spec.num_observations, steps, rng, **settings)
    twin = twin_class(spec.num_observations, 4, np.random.default_rng(2), **settings)
    twin.fast, state = learner, first_states(world)[0]
    for chances in np.random.default_rng(3).random((steps, 1, 2)):
        BUILT_IN[name].live(learner, walk := new_walk(world, state, chances), rng)
        seen = observe(world, state)
        state, paid = step(world, state, action := twin.act(seen), *chances[0])
        twin.learn(seen, action, float(paid), observe(world, state))
        assert (walk.state[0], walk.rewards[0]) == (state, paid)
        yield learner, twin

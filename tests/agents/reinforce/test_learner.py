import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from pmt_ray.agents.reinforce.episodes import add_gradient, new_tape, play
from pmt_ray.agents.reinforce.learner import Reinforce, adam_step
from pmt_ray.agents.reinforce.moves import places_in
from pmt_ray.agents.reinforce.network import initial_weights, layer_views
from pmt_ray.agents.reinforce.rows import new_matrix
from pmt_ray.agents.reinforce.settings import BASELINES, Course, Settings
from pmt_ray.envs.cube import CubeEnv
from pmt_ray.envs.cube_tasks import Progression
from pmt_ray.hashing import generator
from tests.agents.reinforce import twins

FOR_EVER = 10**9


def stirred(size, seed):
    """A fresh network is nearly uniform, which would hide mistakes."""
    weights = initial_weights(size, np.random.default_rng(seed))
    weights *= 3
    return weights


def flat(arrays):
    return np.concatenate([np.ravel(values) for values in arrays])


def flat_parameters(policy):
    return flat(parameter.detach().numpy() for parameter in policy.parameters())


@pytest.mark.parametrize("replayed", [False, True])
@pytest.mark.parametrize("baseline", range(len(BASELINES)))
@pytest.mark.parametrize(("size", "discount", "entropy"), [(10, 0.0, 0.0), (10, 0.99, 0.1), (2, 0.5, 0.3)])
def test_the_gradient_is_autograds(size, discount, entropy, baseline, replayed):
    how, places, tape = Settings(1e-3, discount, entropy, baseline), places_in(size), new_tape(size, 100)
    for seed in range(3):
        weights, env = stirred(size, seed), CubeEnv(size)
        policy, goal = twins.torch_policy(weights), Progression(seed, size, 1, "random").goals[0]
        actor = twins.torch_policy(stirred(size, seed + 10)) if replayed else policy
        episode = twins.play(actor, env, env.reset(seed=seed)[0], 100, np.random.default_rng(seed))
        twins.loss_of(policy, episode, how, replayed).backward()

        actions, behaviour = np.zeros(100, np.int8), np.zeros(100, np.float32)
        if replayed:
            actions, behaviour = np.int8(episode.actions), np.float32(episode.behaviour)
        gradient, rng = new_matrix(len(weights)), np.random.default_rng(seed)
        length, slots, paid = play(weights, places, goal, actions, behaviour, replayed, rng, tape)
        add_gradient(weights, places, goal, length, slots, tape, how, gradient)

        assert (actions[:length].tolist(), paid) == (episode.actions, sum(episode.rewards))
        expected = flat(parameter.grad for parameter in policy.parameters())
        np.testing.assert_allclose(flat(layer_views(gradient)), expected, atol=1e-5 * np.abs(expected).max())
        assert np.count_nonzero(gradient) == np.count_nonzero(flat(layer_views(gradient))), "the padding stays zero"


def test_the_update_is_torchs_adam():
    rng, weights = np.random.default_rng(0), stirred(10, 0)
    policy = twins.torch_policy(weights)
    optimizer = torch.optim.Adam(policy.parameters(), lr=0.01)
    gradient, means, squares = (new_matrix(len(weights)) for _ in range(3))
    for update in range(1, 30):
        for parameter, view in zip(policy.parameters(), layer_views(gradient), strict=True):
            # Down to well below Adam's ε, and with exact zeros.
            view[:] = rng.normal(size=view.shape) * 10.0 ** rng.integers(-12, 2) * (rng.random(view.shape) < 0.7)
            parameter.grad = torch.tensor(view.copy())
        optimizer.step()
        adam_step(weights, gradient, means, squares, 0.01, update)
        np.testing.assert_allclose(flat(layer_views(weights)), flat_parameters(policy), atol=1e-6)
    assert not gradient.any()


@pytest.mark.parametrize(
    ("size", "course", "how"),
    [
        (10, Course(1500, 0, 100), Settings(0.003, 0.0, 0.0)),
        (10, Course(1000, 130, 100), Settings(0.001, 0.99, 0.1, BASELINES.index("standardize"))),
        (4, Course(600, 50, 20), Settings(0.003, 0.5, 0.03, replays=3, reservoir=5)),
    ],
)
def test_a_whole_run_is_the_torch_loops(size, course, how):
    progression = Progression(5, size, 3, "random")
    learner = Reinforce(progression, course, how)
    policy, untrained = twins.torch_policy(learner.weights), flat(layer_views(learner.weights))
    episodes = twins.train(policy, progression, course, how, generator(5, "training"))
    learner.train(FOR_EVER, FOR_EVER)

    assert (learner.step, learner.episodes) == (course.steps, len(episodes))
    assert learner.reward == sum(sum(episode.rewards) for episode in episodes)
    trained = flat(layer_views(learner.weights))
    assert np.linalg.norm(trained - flat_parameters(policy)) < 1e-4 * np.linalg.norm(trained - untrained)


def test_pauses_leave_no_mark():
    arguments = Progression(1, 5, 4, "shuffle"), Course(2000, 70, 30), Settings(0.003, 0.5, 0.1, 1, 2, 10)
    paused, straight = Reinforce(*arguments), Reinforce(*arguments)
    for visits in range(1, 30):
        paused.train(FOR_EVER, visits)
        assert (paused.step, paused.visit) == (min(70 * visits, 2000), visits)
    straight.train(FOR_EVER, FOR_EVER)
    np.testing.assert_array_equal(paused.weights, straight.weights)


def test_the_reservoir_keeps_every_episode_with_the_same_chance():
    kept = np.zeros(20)
    for seed in range(400):
        # Each one-step episode has a goal of its own, which tells when it was played.
        progression = Progression(seed, 3, 20, "cycle")
        learner = Reinforce(progression, Course(20, 0, 1), Settings(0.001, 0.0, 0.0, replays=1, reservoir=5))
        learner.train(FOR_EVER, FOR_EVER)
        kept += np.isin(progression.goals, learner.memory.goals[:5])
    assert kept.sum() == 400 * 5
    assert chisquare(kept).pvalue > 0.01

"""Atari games against Stable-Baselines3's own wrapper chain, byte for byte."""

import cv2
import numpy as np
import pytest

from pmt_ray import InputError
from pmt_ray.envs.atari_ids import PAPER_GAMES
from pmt_ray.envs.atari_shrink import rounds_as_opencv
from pmt_ray.envs.lockstep import in_lockstep
from pmt_ray.envs.scoring import WHOLE_RETURN
from pmt_ray.envs.tasks import resolve_task
from tests.conftest import ROOT, first_is_quick
from tests.twins import sb3_atari


def play_both(ours, theirs, steps, most_games=None):
    """Step both with the same random actions. Gives the rewards, the count of episodes, and whole games' scores."""
    rng, rewards, episodes, scores = np.random.default_rng(0), [], 0, []
    # Shards reuse environments, so ours first plays part of another game.
    ours.reset(seed=1)
    for action in rng.integers(ours.action_space.n, size=150):
        ours.step(action)
    theirs.seed(7)
    assert ours.reset(seed=7)[0].tobytes() == theirs.reset().tobytes()
    for step, action in enumerate(rng.integers(ours.action_space.n, size=steps)):
        frames, reward, terminated, truncated, _ = ours.step(action)
        their_frames, their_reward, done, (info,) = theirs.step([action])
        assert (reward, terminated or truncated) == (their_reward[0], done[0]), step
        if done[0]:
            assert frames.tobytes() == info["terminal_observation"].tobytes(), step
            assert (truncated and not terminated) == info["TimeLimit.truncated"]
            frames, info = ours.reset()
            episodes += 1
            scores.append(info[WHOLE_RETURN])
        assert frames.tobytes() == their_frames.tobytes(), step
        rewards.append(reward)
        if done[0] and np.isfinite(scores).sum() == most_games:
            break
    return rewards, episodes, [score for score in scores if not np.isnan(score)]


@pytest.mark.parametrize("game", PAPER_GAMES)
@pytest.mark.slow
def test_equals_sb3_through_lost_lives_and_game_over(game):
    theirs, monitor = sb3_atari(game)
    rewards, episodes, scores = play_both(resolve_task(game, {}, ROOT).make(), theirs, 5000, most_games=2)
    assert scores == monitor.get_episode_rewards() != []
    assert episodes > len(scores) or game in ("Pong", "Enduro"), "only these two have no lives to lose"
    assert set(rewards) <= {-1, 0, 1}


@pytest.mark.parametrize(
    ("env_id", "sticky", "expected"),
    first_is_quick([("ALE/SpaceInvaders-v5", None, 0.25), ("SpaceInvaders-v4", 0.5, 0.5)]),
)
def test_every_id_takes_four_frames_a_step_and_may_be_sticky_and_raw(env_id, sticky, expected):
    task = resolve_task(env_id, {}, ROOT, reward="raw", sticky=sticky)
    rewards, _, _ = play_both(task.make(), sb3_atari("SpaceInvaders", expected, clip=False)[0], 400)
    assert task.sticky == expected
    assert max(rewards) >= 5


@pytest.mark.parametrize(("game", "frames"), first_is_quick([("Breakout", 33), ("Breakout", 150), ("Freeway", 150)]))
def test_equals_sb3_when_games_end_in_the_middle_of_a_reset_or_have_no_fire(game, frames):
    kwargs = {"max_num_frames_per_episode": frames}
    _, episodes, _ = play_both(resolve_task(game, kwargs, ROOT).make(), sb3_atari(game, **kwargs)[0], 120)
    assert episodes > 2


@pytest.mark.parametrize("game", ["Carnival", "Adventure"])
def test_equals_sb3_on_taller_screens(game):
    ours = resolve_task(game, {}, ROOT).make()
    assert ours.unwrapped.ale.getScreenDims()[0] > 210
    play_both(ours, sb3_atari(game)[0], 100)


def test_equals_sb3_under_an_opencv_that_rounds_otherwise(monkeypatch, request):
    def resize(image, size, interpolation, real=cv2.resize):
        return np.floor(real(image.astype(np.float64), size, interpolation=interpolation) + 0.5).astype(np.uint8)

    monkeypatch.setattr(cv2, "resize", resize)
    rounds_as_opencv.cache_clear()
    request.addfinalizer(rounds_as_opencv.cache_clear)
    play_both(resolve_task("Enduro", {}, ROOT).make(), sb3_atari("Enduro")[0], 60)
    assert not rounds_as_opencv(210)


def test_a_batch_of_games_steps_as_each_does_alone_and_keeps_earlier_observations():
    task, rng = resolve_task("Breakout", {}, ROOT, sticky=0.25), np.random.default_rng(0)
    together, alone = ([task.make() for _ in range(2)] for _ in range(2))
    for seed, env in [*enumerate(together), *enumerate(alone)]:
        env.reset(seed=seed)
    batch, found, expected = in_lockstep(together, task.time_limit)[0], [], []
    for actions in rng.integers(4, size=(150, 2)):
        found += zip(*batch.step(actions), strict=True)
        for ours, env, action in zip(together, alone, actions, strict=True):
            frames, reward, terminated, truncated, _ = env.step(action)
            expected.append((frames.tobytes(), reward, terminated or truncated))
            if terminated or truncated:
                assert ours.reset()[0].tobytes() == env.reset()[0].tobytes()
    assert [(frames.tobytes(), *rest) for frames, *rest in found] == expected
    assert {(1, False), (0, True)} <= {step[1:] for step in expected}


@pytest.mark.parametrize(("name", "env_id"), [("Pong", "PongNoFrameskip-v4"), ("Tetris", "ALE/Tetris-v5")])
def test_a_bare_name_has_the_zoos_settings(name, env_id):
    task = resolve_task(name, {}, ROOT)
    assert (task.spec.id, task.sticky, task.reward, task.time_limit) == (env_id, 0, "clipped", 27_000)
    assert task.make().reset(seed=0)[0] in task.observation_space


def test_a_game_does_not_take_another_environments_name():
    assert [resolve_task(name, {}, ROOT).game for name in ("Blackjack", "ALE/Blackjack")] == [None, "Blackjack"]


def test_each_setting_makes_another_task():
    settings = [{}, {"reward": "raw"}, {"sticky": 0.25}, {"reward_scale": 2}]
    assert len({resolve_task("Pong", {}, ROOT, **setting).fingerprint for setting in settings}) == 4


def test_a_limit_in_steps_is_refused():
    with pytest.raises(InputError, match="Give max_num_frames_per_episode"):
        resolve_task("Pong", {"max_episode_steps": 5}, ROOT)

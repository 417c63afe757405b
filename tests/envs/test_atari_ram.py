"""The game that the bundled agents play is the pixel agents' game, which test_atari.py holds to SB3's."""

import numpy as np
import pytest

from pmt_ray.envs.atari_ids import PAPER_GAMES
from pmt_ray.envs.atari_ram import RamGames
from pmt_ray.envs.scoring import WHOLE_RETURN
from pmt_ray.envs.tasks import resolve_task
from tests.conftest import ROOT, first_is_quick


def literal_observation(ram, before):
    signed = [(int(now) - int(then) + 128) % 256 - 128 for now, then in zip(ram, before, strict=True)]
    return [*ram.tolist(), *(min(max(change, -8), 8) for change in signed)]


def play_both(task, steps, is_batched):
    """The same random actions from RAM and from pixels. Gives the rewards, and the returns that the resets gave."""
    ours, pixels, rng = task.showing_ram().make(), task.make(), np.random.default_rng(0)
    # Shards reuse environments, so ours first plays part of another game.
    ours.reset(seed=1)
    for action in rng.integers(ours.action_space.n, size=100):
        ours.step(action)
    batch, read_ram = RamGames([ours]), pixels.unwrapped.ale.getRAM

    def reset(seed=None):
        (seen, info), (_, their_info) = ours.reset(seed=seed), pixels.reset(seed=seed)
        assert seen.tolist() == literal_observation(read_ram(), read_ram())
        return info[WHOLE_RETURN], their_info[WHOLE_RETURN]

    reset(seed=7)
    rewards, returns = [], []
    for step, action in enumerate(rng.integers(ours.action_space.n, size=steps)):
        before = read_ram()
        _, reward, terminated, truncated, _ = pixels.step(action)
        if is_batched:
            (seen,), *outcome = batch.step([action])
            assert [part.item() for part in outcome] == [reward, terminated or truncated], step
        else:
            seen, *outcome, _ = ours.step(action)
            assert outcome == [reward, terminated, truncated], step
        assert seen.tolist() == literal_observation(read_ram(), before), step
        rewards.append(reward)
        if terminated or truncated:
            returns.append(reset())
    assert seen in ours.observation_space
    np.testing.assert_array_equal(*np.transpose(returns))
    return rewards, returns


@pytest.mark.parametrize("game", first_is_quick(PAPER_GAMES))
def test_rewards_lives_and_scores_equal_the_pixel_paths(game):
    task = resolve_task(game, {"max_num_frames_per_episode": 4001}, ROOT)
    rewards, returns = play_both(task, 1200, is_batched=True)
    assert not np.isnan(returns).all(), "a whole game should end"
    assert any(rewards) or game == "Enduro", "only there does random play earn nothing"


@pytest.mark.parametrize("is_batched", first_is_quick([False, True]))
@pytest.mark.parametrize("sticky", [0, 0.25])
def test_raw_scaled_and_sticky_games_do_too(sticky, is_batched):
    task = resolve_task("Qbert", {}, ROOT, reward_scale=2, reward="raw", sticky=sticky)
    assert max(play_both(task, 400, is_batched)[0]) >= 2 * 25


@pytest.mark.parametrize("frames", first_is_quick([33, 150]))
def test_so_do_games_that_end_within_a_step_or_a_reset(frames):
    task = resolve_task("Breakout", {"max_num_frames_per_episode": frames}, ROOT)
    assert len(play_both(task, 120, is_batched=False)[1]) > 2


@pytest.mark.parametrize("game", first_is_quick(PAPER_GAMES))
def test_a_used_console_plays_a_seed_as_a_new_one_does(game):
    """ALE's saved state leaves something out: one that has never run resumes Qbert differently."""
    env = resolve_task(game, {}, ROOT).showing_ram().make()
    actions = np.random.default_rng(0).integers(env.action_space.n, size=60)

    def play(seed):
        return np.array([env.reset(seed=seed)[0], *(env.step(action)[0] for action in actions)])

    new, _, used = map(play, (1, 2, 1))
    np.testing.assert_array_equal(new, used)

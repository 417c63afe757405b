from dataclasses import astuple, replace

import numpy as np
import pytest

from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.rollout.jobs import plan_jobs
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import Block, Stream, visits_per_block
from tests.conftest import agent_for
from tests.twins import single_env_rollout


def stream_of(agent, tau, resumes=False, repeat=0):
    return Stream(agent.fingerprint, agent.task.spec.id, 0, 0, repeat, "starts", tau, resumes)


def rolled_out(agent, blocks, shard=None):
    shard = shard or Shard(agent, "task")
    return {block: steps for job in plan_jobs(blocks) for block, steps in job.roll_out(shard)}


def finished(steps):
    return steps.episode_returns[~np.isnan(steps.episode_returns)].tolist()


@pytest.mark.parametrize(
    ("source", "env", "kwargs"),
    [
        *(("bundled", env, {"max_episode_steps": 50}) for env in PAPER_TASKS),
        pytest.param("bundled", "Enduro", {"max_num_frames_per_episode": 400}, marks=pytest.mark.slow),
        *(("random", env, {}) for env in ("Hopper", "CartPole", "FrozenLake", "Blackjack")),
    ],
)
def test_batched_visits_equal_one_environment_stepped_alone(source, env, kwargs):
    agent = agent_for(source, env, **kwargs)
    block = Block(stream_of(agent, tau=130), first_visit=3, visits=18)
    steps = rolled_out(agent, [block])[block]
    for visit in (0, 7, 17):
        rewards, returns = single_env_rollout(
            agent.task.make(), agent.policy, block.stream.seed_of_visit(3 + visit), 130
        )
        assert steps[130 * visit : 130 * (visit + 1)].rewards.tolist() == rewards
        assert returns, "an episode should end within the visit"
        assert finished(steps[130 * visit : 130 * (visit + 1)]) == pytest.approx(returns)


def test_a_block_owes_nothing_to_what_its_shard_ran_before():
    agent = agent_for("bundled", "Ant")
    first, second = (Block(stream_of(agent, 60, repeat=repeat), 0, 3) for repeat in range(2))
    used = Shard(agent, "Ant")
    rolled_out(agent, [first], used)
    assert (
        rolled_out(agent, [second], used)[second].rewards.tolist()
        == rolled_out(agent, [second])[second].rewards.tolist()
    )


def test_a_short_block_is_cut_from_the_longer_one():
    agent = agent_for("random", "Pendulum")
    short, long = (Block(stream_of(agent, 20), 0, visits) for visits in (2, 5))
    assert [job.steps for job in plan_jobs([short, long])] == [100]
    assert (
        rolled_out(agent, [short, long])[short].rewards.tolist() == rolled_out(agent, [short])[short].rewards.tolist()
    )


@pytest.mark.parametrize(("source", "env"), [("random", "CartPole"), ("bundled", "Hopper")])
def test_blocks_of_every_tau_are_cut_from_one_that_covers_them(source, env):
    agent = agent_for(source, env, max_episode_steps=25)
    blocks = [Block(stream_of(agent, tau), 0, visits) for tau, visits in ((30, 18), (70, 18), (50, 5), (10, 40))]
    assert [job.steps for job in plan_jobs(blocks)] == [18 * 70, 40 * 10]
    together = rolled_out(agent, blocks)
    for block in blocks:
        np.testing.assert_array_equal(astuple(together[block]), astuple(rolled_out(agent, [block])[block]))


@pytest.mark.slow
def test_resumed_blocks_are_pieces_of_one_unbroken_rollout():
    agent = agent_for("random", "CartPole")
    size = visits_per_block(7)
    one, other = (stream_of(agent, 7, resumes=True, repeat=repeat) for repeat in range(2))
    # The first block of `other` is left out, as if it were stored already.
    blocks = [Block(one, 0, size), Block(one, 0, 10), Block(one, size, 5), Block(other, size, 40)]
    made = rolled_out(agent, blocks)
    assert set(made) == set(blocks)
    for block in blocks:
        end = 7 * (block.first_visit + block.visits)
        rewards, returns = single_env_rollout(agent.task.make(), agent.policy, block.stream.seed_of_visit(0), end)
        assert made[block].rewards.tolist() == rewards[-block.steps :]
        assert finished(made[block]) == returns[-len(finished(made[block])) :]


def test_geometric_visits_equal_one_environment_stepped_alone():
    agent = agent_for("bundled", "Hopper", max_episode_steps=25)
    stream = replace(stream_of(agent, 30), is_geometric=True)
    short, long = Block(stream, 0, 5), Block(stream, 0, 20)
    made, lengths = rolled_out(agent, [short, long]), long.lengths().tolist()
    visits = [
        single_env_rollout(agent.task.make(), agent.policy, stream.seed_of_visit(at), n) for at, n in enumerate(lengths)
    ]
    assert made[long].rewards.tolist() == [reward for rewards, _ in visits for reward in rewards]
    assert finished(made[long]) == pytest.approx([total for _, returns in visits for total in returns])
    assert made[short].rewards.tolist() == made[long].rewards[: sum(lengths[:5])].tolist()


@pytest.mark.slow
def test_resumed_geometric_streams_run_side_by_side_though_their_blocks_end_apart():
    agent, size = agent_for("random", "CartPole"), visits_per_block(7)
    streams = [replace(stream_of(agent, 7, resumes=True, repeat=repeat), is_geometric=True) for repeat in range(2)]
    made = rolled_out(agent, [block for stream in streams for block in stream.blocks(size + 9)])
    for stream in streams:
        rewards = np.concatenate([made[block].episode_returns for block in stream.blocks(size + 9)])
        _, returns = single_env_rollout(agent.task.make(), agent.policy, stream.seed_of_visit(0), len(rewards))
        assert rewards[~np.isnan(rewards)].tolist() == returns

"""Steps a second on one core: our rollouts, a plain SB3 `predict` loop, and bare physics, with the same policy."""

import time
from pathlib import Path

import mujoco
import torch
from sb3_contrib import TRPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from benchmarks.side_by_side import print_speeds
from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.hashing import seed_sequence
from pmt_ray.policies.protocol import Agent
from pmt_ray.policies.sources import load_agent
from pmt_ray.rollout.jobs import Job
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES, Block, Stream

TAU = 1000


def ours(agent: Agent):
    """A worker's whole job: one block."""
    shard = Shard(agent, "benchmark")
    shard.advance(shard.reset([seed_sequence(0)] * LANES), 1)

    def measure(repeat: int) -> float:
        job = Job((Block(Stream(agent.fingerprint, agent.task.spec.id, 0, 0, repeat, "starts", TAU, False), 0, LANES),))
        began = time.perf_counter()
        list(job.roll_out(shard))
        return job.steps / (time.perf_counter() - began)

    return measure


def plain_sb3(agent: Agent):
    """The loop in SB3's documentation, with the bundled weights and statistics copied in."""
    policy = agent.policy.mlp
    env = VecNormalize(DummyVecEnv([agent.task.make]), training=False, norm_reward=False)
    env.obs_rms.mean, env.obs_rms.var = policy.input_mean, policy.input_std**2 - env.epsilon
    model = TRPO("MlpPolicy", env, device="cpu")
    layers = [*model.policy.mlp_extractor.policy_net[::2], model.policy.action_net]
    for layer, weight, bias in zip(layers, policy.weights, policy.biases, strict=True):
        layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})

    def measure(repeat: int) -> float:
        env.seed(repeat)
        observation = env.reset()
        began = time.perf_counter()
        for _ in range(3 * TAU):
            observation, *_ = env.step(model.predict(observation, deterministic=True)[0])
        return 3 * TAU / (time.perf_counter() - began)

    return measure


def bare_physics(agent: Agent):
    """mj_step alone, replaying an episode of the policy's actions."""
    env = agent.task.make()
    physics = env.unwrapped

    def measure(repeat: int) -> float:
        observation, _ = env.reset(seed=repeat)
        actions, over = [], False
        while not over:
            actions.append(agent.policy.act([observation], [len(actions)], [])[0])
            observation, _, terminated, truncated, _ = env.step(actions[-1])
            over = terminated or truncated
        env.reset(seed=repeat)
        model, data, frames = physics.model, physics.data, physics.frame_skip
        control = data.ctrl
        began = time.perf_counter()
        for action in actions:
            control[:] = action
            mujoco.mj_step(model, data, frames)
        return len(actions) / (time.perf_counter() - began)

    return measure


def main() -> None:
    torch.set_num_threads(1)  # Our own path uses no library that starts threads.
    agents = ((name, load_agent("bundled", resolve_task(name, {}, Path.cwd()))) for name in PAPER_TASKS)
    print_speeds("Bare physics", ((name, [plain_sb3(it), ours(it), bare_physics(it)]) for name, it in agents))


if __name__ == "__main__":
    main()

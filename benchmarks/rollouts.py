"""MuJoCo steps a second on one core, with one policy: a plain SB3 loop, EnvPool, our rollouts, and bare physics."""

import time
from pathlib import Path

import mujoco
import numpy as np
import torch
from sb3_contrib import TRPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from benchmarks.side_by_side import TURN, Ratios, compare_rollouts, steps_a_second
from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.mujoco_timers import without_timers
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.hashing import seed_sequence
from pmt_ray.policies.protocol import Player
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES

SEEDS = [seed_sequence(0, lane) for lane in range(LANES)]
STATE = mujoco.mjtState.mjSTATE_INTEGRATION


def ours(player: Player):
    shard = Shard(player, "benchmark")
    shard.advance(shard.reset(SEEDS), 1)  # compiles
    lanes = shard.reset(SEEDS)
    return steps_a_second(lambda: shard.advance(lanes, TURN), LANES * TURN)


def in_envpool(player: Player, env_id: str, **settings):
    """Our batched policy over EnvPool's environments, on one thread."""
    import envpool  # Here, so that step_profile runs without it.

    pool = envpool.make_gymnasium(env_id, num_envs=LANES, num_threads=1, **settings)
    observations, rngs = pool.reset()[0], list(map(np.random.default_rng, SEEDS))

    def turn() -> None:
        nonlocal observations
        for _ in range(TURN):
            observations = pool.step(player.policy.act(observations, [0] * LANES, rngs))[0]

    return steps_a_second(turn, LANES * TURN)


def sb3_loop(model, env, deterministic: bool):
    """The loop in SB3's documentation."""
    observation = env.reset()

    def turn() -> None:
        nonlocal observation
        for _ in range(TURN):
            observation, *_ = env.step(model.predict(observation, deterministic=deterministic)[0])

    return steps_a_second(turn, TURN)


def plain_sb3(player: Player):
    """With the bundled weights and statistics copied in."""
    policy = player.policy.mlp
    env = VecNormalize(DummyVecEnv([player.task.make]), training=False, norm_reward=False)
    env.obs_rms.mean, env.obs_rms.var = policy.input_mean, policy.input_std**2 - env.epsilon
    model = TRPO("MlpPolicy", env, device="cpu", seed=0)
    layers = [*model.policy.mlp_extractor.policy_net[::2], model.policy.action_net]
    for layer, weight, bias in zip(layers, policy.weights, policy.biases, strict=True):
        layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
    return sb3_loop(model, env, deterministic=True)


def bare_physics(player: Player):
    """mj_step alone, replaying the very steps that `ours` takes in the same turn."""
    shard, physics = Shard(player, "benchmark"), player.task.make().unwrapped
    lanes, model, data, control = shard.reset(SEEDS), physics.model, physics.data, physics.data.ctrl

    def measure(turn: int) -> float:
        stretches = [[] for _ in lanes]  # for each lane, a state and the actions until the next reset
        for step in range(TURN):
            for lane, own in zip(lanes, stretches, strict=True):
                if step == 0 or lane.episode_steps == 0:
                    own.append((np.empty(mujoco.mj_stateSize(model, STATE)), []))
                    mujoco.mj_getState(model, lane.env.unwrapped.data, own[-1][0], STATE)
            actions = player.policy.act([lane.observation for lane in lanes], [0] * LANES, [])
            for own, action in zip(stretches, actions, strict=True):
                own[-1][1].append(action)
            shard.advance(lanes, 1)
        began = time.process_time()
        for state, actions in (stretch for own in stretches for stretch in own):
            mujoco.mj_setState(model, data, state, STATE)
            for action in actions:
                control[:] = action
                mujoco.mj_step(model, data, physics.frame_skip)
        return LANES * TURN / (time.process_time() - began)

    return measure


def contenders(name: str):
    player = load_player("bundled", resolve_task(name, {}, Path.cwd()))
    # Our rollouts stop MuJoCo's timers, so only the second floor shows what the rest of a step costs.
    floors = bare_physics(player), without_timers()(bare_physics(player))
    return name, [plain_sb3(player), in_envpool(player, f"{name}-v4"), ours(player), *floors]


def main() -> Ratios:
    torch.set_num_threads(1)  # Our own path uses no library that starts threads.
    floors = {"bare physics": 0.85, "bare physics without timers": None}
    return compare_rollouts("MuJoCo", floors, map(contenders, PAPER_TASKS), turns=20)

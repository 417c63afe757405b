"""Slow, literal versions of the fast paths. Tests hold the product to them, and benchmarks time it against them."""

import pickle
import warnings
from fractions import Fraction

import gymnasium as gym
import numpy as np


def literal_return_time(rewards, epsilon, rate, start):
    """Algorithm 1's inner loop, a reward at a time. With Fractions it is exact."""
    settled, total = 1, 0
    for length, reward in enumerate(rewards[start:], start=1):
        total += reward
        if abs(total / length - rate) > epsilon:
            settled = length + 1
    return settled


def exact_return_times(rewards, epsilon, rate=None):
    rewards = [Fraction(reward) for reward in rewards]
    rate = sum(rewards) / len(rewards) if rate is None else Fraction(rate)
    return [literal_return_time(rewards, Fraction(epsilon), rate, start) for start in range(len(rewards))]


def scanned_return_time(rewards, epsilon, rate, start):
    """The same loop, as one NumPy scan of the start's reward history."""
    history = rewards[start:]
    misses = np.flatnonzero(np.abs(np.cumsum(history) / np.arange(1, len(history) + 1) - rate) > epsilon)
    return int(misses[-1]) + 2 if len(misses) else 1


def single_env_rollout(env, policy, seed, steps):
    """The rewards and finished episodes' returns of one environment, stepped alone."""
    rng = np.random.default_rng(seed)
    observation, _ = env.reset(seed=int(rng.integers(2**32)))
    rewards, returns, episode, memory = [], [], [], {}
    for _ in range(steps):
        (action,) = policy.act([observation], [len(episode)], [rng], [memory])
        observation, reward, terminated, truncated, _ = env.step(action)
        rewards.append(float(reward))
        episode.append(float(reward))
        if terminated or truncated:
            returns.append(sum(episode))
            observation, episode, memory = env.reset()[0], [], {}
    return rewards, returns


class _GymAsGymnasium(pickle.Unpickler):
    def find_class(self, module, name):
        return super().find_class(module.replace("gym.", "gymnasium."), name)


def sb3_agent(zoo_dir, algorithm, trained_on, env):
    """SB3's own model, and its own wrappers around `env`, for an agent of the zoo."""
    from sb3_contrib import ARS, QRDQN, TQC, TRPO
    from sb3_contrib.common.wrappers import TimeFeatureWrapper
    from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    folder = zoo_dir / algorithm / f"{trained_on}_1"
    if trained_on == "Ant-v3":
        padded = gym.spaces.Box(-np.inf, np.inf, (111,), np.float64)
        env = gym.wrappers.TransformObservation(env, lambda seen: np.append(seen, np.zeros(84)), padded)
    if "TimeFeatureWrapper" in (folder / trained_on / "config.yml").read_text():
        env = TimeFeatureWrapper(env)
    vec_env = DummyVecEnv([lambda: env])
    with warnings.catch_warnings(action="ignore"):
        if (statistics := folder / trained_on / "vecnormalize.pkl").exists():
            vec_env = VecNormalize(vec_env, training=False, norm_reward=False)
            with statistics.open("rb") as file:
                vec_env.obs_rms = _GymAsGymnasium(file).load().obs_rms
        replaced = {"observation_space": env.observation_space, "action_space": env.action_space, "buffer_size": 1}
        replaced |= {"learning_rate": 0.0, "lr_schedule": None, "clip_range": 0.0, "train_freq": 1}
        replaced |= {"exploration_schedule": None, "delta_std": 0.1, "delta_std_schedule": None}
        (model_class,) = (
            c for c in (PPO, A2C, TRPO, SAC, DQN, QRDQN, DDPG, TQC, ARS) if c.__name__.lower() == algorithm
        )
        return model_class.load(folder / f"{trained_on}.zip", device="cpu", custom_objects=replaced), vec_env


def sb3_atari(game, sticky=0.0, clip=True, **kwargs):
    """The zoo's own chain, with the Monitor that keeps whole games' scores."""
    from stable_baselines3.common.atari_wrappers import AtariWrapper
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecTransposeImage

    monitor = Monitor(gym.make(f"ale_py:{game}NoFrameskip-v4", **kwargs))
    env = AtariWrapper(monitor, clip_reward=clip, action_repeat_probability=sticky)
    return VecTransposeImage(VecFrameStack(DummyVecEnv([lambda: env]), 4)), monitor

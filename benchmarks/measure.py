"""`pmt_ray.measure` with a live PPO model on two CartPole tasks, beside its rollouts alone, in a warm process."""

import time
from contextlib import closing

import gymnasium as gym
from stable_baselines3 import PPO

import pmt_ray
from benchmarks.side_by_side import Ratios, medians_in_turns
from pmt_ray.in_process import live_study
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.rollout.jobs import plan_jobs
from pmt_ray.rollout.lanes import Shard

TAU = 1000


class PaysForAngle(gym.Wrapper):
    def step(self, action):
        observation, _, *rest = self.env.step(action)
        return observation, 1 - abs(observation[2]) / 0.21, *rest


def cart_pole(length, wrap=lambda env: env):
    def make():
        env = gym.make("CartPole-v1")
        env.unwrapped.length = length
        return wrap(env)

    return make


def halved(env):
    return gym.wrappers.TransformReward(PaysForAngle(env), lambda reward: reward / 2)


CASES = {
    "1 at every step": [cart_pole(0.5), cart_pole(1.0)],
    "by the pole's angle": [cart_pole(0.5, PaysForAngle), cart_pole(1.0, PaysForAngle)],
    "by the angle, and half in one task": [cart_pole(0.5, PaysForAngle), cart_pole(1.0, halved)],
}


def roll_out(plan):
    """The same steps, with no probe, store or analysis."""
    jobs = plan_jobs(plan.blocks)
    for fingerprint, (label, player) in plan.players.items():
        with closing(Shard(player, label)) as shard:
            for job in jobs:
                if job.player == fingerprint:
                    list(job.roll_out(shard))


def seconds(call, *arguments, **keys):
    def measure(repeat):
        began = time.process_time()
        call(*arguments, **keys)
        return time.process_time() - began

    return measure


def main() -> Ratios:
    model, ratios = PPO("MlpPolicy", "CartPole-v1", seed=0).learn(4096), []
    print("| Reward | Rollouts alone | `measure` | 1.2 × rollouts + 1 s |\n|---|---|---|---|")
    for name, tasks in CASES.items():
        plan = plan_study(live_study({"tasks": tasks, "policy": model, "tau": TAU}))
        contenders = [seconds(roll_out, plan), seconds(pmt_ray.measure, tasks, model, tau=TAU, quiet=True)]
        contenders[1](0)
        alone, whole = medians_in_turns(contenders)
        print(f"| {name} | {alone:.2f} s | {whole:.2f} s | {(allowed := 1.2 * alone + 1):.2f} s |", flush=True)
        ratios.append((f"1.2 × rollouts + 1 s ÷ measure, paying {name}", allowed / whole, 1))
    return ratios


if __name__ == "__main__":
    main()

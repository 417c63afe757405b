import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

from pmt_ray import InputError
from tests.policies.envs import SHAPED
from tests.toy_envs import payout

ID = "pmt_ray.envs:pmt/Switching-v0"
RAMPS = [payout(mean=0, ramp=1), payout(mean=100, ramp=1)]
PENDULUMS = ["Pendulum", {"env": "Pendulum", "kwargs": {"g": 2}}]


def played(env, steps, seed=0):
    """Each step's task and reward, and the steps that ended an episode."""
    env.reset(seed=seed)
    tasks, rewards, ends = [], [], []
    for step in range(steps):
        _, reward, terminated, truncated, info = env.step(0)
        tasks.append(info["task"])
        rewards.append(reward)
        if terminated or truncated:
            ends.append(step)
            env.reset()
    return tasks, rewards, ends


@pytest.mark.filterwarnings("error:.*same seed", "ignore:.*symmetric and normalized")
@pytest.mark.parametrize("on_return", ["reset", "resume"])
@pytest.mark.parametrize("tau", [2, 20])
def test_passes_gymnasiums_checker(on_return, tau):
    env = gym.make(ID, tasks=PENDULUMS, tau=tau, on_return=on_return).unwrapped
    check_env(env)
    assert env.observation_space == gym.make("Pendulum-v1").observation_space


@pytest.mark.parametrize(("on_return", "later"), [("reset", [0, 1, 100, 101]), ("resume", [2, 3, 102, 103])])
def test_gives_the_rewards_that_a_study_measures(on_return, later):
    env = gym.make(ID, tasks=RAMPS, tau=2, switching="cycle", on_return=on_return)
    assert played(env, 8) == ([0, 0, 1, 1] * 2, [0, 1, 100, 101, *later], [1, 3, 5, 7])


def test_the_clock_runs_through_episodes_and_the_seed_decides_the_schedule():
    short = [payout(mean=1, max_episode_steps=2), payout(mean=2) | {"reward_scale": 10}]
    env = gym.make(ID, tasks=short, tau=3)
    tasks, rewards, ends = played(env, 900)
    assert tasks[0::3] == tasks[1::3] == tasks[2::3]
    assert 120 < sum(tasks[::3]) < 180
    assert rewards == [(1, 20)[task] for task in tasks]
    assert ends == [step for step, task in enumerate(tasks) if step % 3 == 2 or (step % 3, task) == (1, 0)]
    assert played(env, 900)[0] == tasks != played(env, 900, seed=1)[0]


def test_seeding_every_reset_gets_a_warning():
    env = gym.make(ID, tasks=RAMPS, tau=2)
    with pytest.warns(UserWarning, match="the task never changes"):
        assert len({env.reset(seed=1)[1]["task"] for _ in range(10)}) == 1


@pytest.mark.slow
def test_sb3_trains_on_it():
    model = PPO("MlpPolicy", gym.make(ID, tasks=PENDULUMS, tau=16), n_steps=64, n_epochs=1, seed=0).learn(64)
    assert [episode["l"] for episode in model.ep_info_buffer] == [16] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": ["CartPole", "Acrobot"]}, "one observation space, but CartPole has .* and Acrobot has"),
        ({"tasks": ["Pong", "Breakout"]}, "one action space.*full_action_space: true"),
        ({"tau": 0}, "tau: 0 is not allowed"),
        ({"tau": [1, 2]}, "one value for each argument"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        gym.make(ID, **{"tasks": RAMPS, "tau": 5} | arguments)


def test_a_resumed_task_shows_its_own_observation_though_tasks_share_one_array():
    tasks = [{"env": SHAPED, "kwargs": {"reuses": True}, "name": name} for name in "ab"]
    env = gym.make(ID, tasks=tasks, tau=1, switching="cycle", on_return="resume").unwrapped
    env.reset(seed=0)
    left_at = env.step(0)[0].tolist()
    env.reset()
    assert env.step(0)[0].tolist() != left_at == env.reset()[0].tolist()


def test_environments_with_one_schedule_seed_share_their_order_and_nothing_else():
    noisy = [payout(mean=mean, noise=1) for mean in (0, 5, 10)]
    one, other = (played(gym.make(ID, tasks=noisy, tau=2, schedule_seed=7), 60, seed) for seed in (1, 2))
    assert one[0] == other[0] != played(gym.make(ID, tasks=noisy, tau=2, schedule_seed=8), 60, seed=1)[0]
    assert not set(one[1]) & set(other[1])


def test_each_episode_can_be_a_visit():
    tasks = [payout(max_episode_steps=2), payout(max_episode_steps=3)]
    tasks, _, ends = played(gym.make(ID, tasks=tasks, tau="episode", switching="cycle"), 10)
    assert (tasks, ends) == ([0, 0, 1, 1, 1] * 2, [1, 4, 6, 9])


@pytest.mark.slow
def test_on_atari_such_a_visit_is_a_whole_game():
    env = gym.make(ID, tasks=["Breakout", "Breakout"], tau="episode", switching="cycle")
    tasks, _, ends = played(env, 200)
    assert [tasks[end] for end in ends[:6]] == [0] * 5 + [1], "it has five lives"


@pytest.mark.parametrize("on_return", ["reset", "resume"])
def test_an_episode_of_a_chosen_task_leaves_the_schedule_as_it_was(on_return):
    def rewards(interrupts):
        env = gym.make(ID, tasks=[payout(noise=1, ramp=1), RAMPS[1]], tau=2, on_return=on_return)
        env.reset(seed=0)
        for _ in range(12):
            yield env.step(0)[1], env.step(0)[1]
            if interrupts:
                assert env.reset(seed=1, options={"task": 1})[1]["task"] == 1
                steps = [env.step(0)[1:] for _ in range(5)]
                assert steps == [(100 + step, False, False, {"task": 1}) for step in range(5)]
            env.reset()

    assert list(rewards(interrupts=True)) == list(rewards(interrupts=False))
    with pytest.raises(InputError, match="options: task: 2 is too large"):
        gym.make(ID, tasks=RAMPS, tau=2).reset(options={"task": 2})


@pytest.mark.parametrize(("task", "own"), [("CartPole", 4), ("FrozenLake", 16), ("Blackjack", 45)])
def test_the_task_can_be_shown(task, own):
    env, plain = gym.make(ID, tasks=[task] * 3, tau=2, observe_task=True), gym.make(ID, tasks=[task] * 3, tau=2)
    (shown, _), (observation, _) = (each.reset(seed=0, options={"task": 1}) for each in (env, plain))
    assert shown.tolist() == [*gym.spaces.flatten(plain.observation_space, observation), 0, 1, 0]
    assert (len(shown), shown in env.observation_space) == (own + 3, True)

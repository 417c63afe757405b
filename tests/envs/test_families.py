import gymnasium as gym
import numpy as np
import pytest
import yaml

import pmt_ray
from pmt_ray.api import plan_study
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.errors import InputError
from pmt_ray.hashing import seed_sequence
from pmt_ray.kinds.mixing.analysis.namesakes import tasks_with_hashes
from pmt_ray.kinds.table import load_study
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.lanes import Shard
from tests.conftest import ROOT, first_is_quick
from tests.envs.variants import HERE, TELLER, Teller, task_from
from tests.toy_envs import payout

QUICK = {"policy": "random", "tau": 8, "method": "resampled", "pool": 4, "seeds": 1, "epsilon": 0.5}
LEARNER = {"kind": "learner", "agents": ["ppo"], "tau": 8}
MINE = """
import gymnasium as gym
BONUS = {bonus}
class Paid(gym.RewardWrapper):
    def __init__(self, env, data_file):
        super().__init__(env)
        self.factor = float(open(data_file).read())
    def reward(self, reward):
        return reward * self.factor + BONUS
"""


def affine(name="Affine", **kwargs):
    return {"wrapper": f"{HERE}:{name}", "kwargs": kwargs}


def rolled_out(task, steps=12, policy="random"):
    shard = Shard(load_player(policy, task), "it")
    return shard.advance(shard.reset([seed_sequence(0)]), steps)[0]


def ended(steps):
    return steps.episode_returns[~np.isnan(steps.episode_returns)].tolist()


def cell_of(tasks, **keys):
    return load_study({"tasks": yaml.safe_load(tasks) if isinstance(tasks, str) else tasks, "tau": 5, **keys}).cells[0]


@pytest.mark.parametrize(
    ("tasks", "labels"),
    [
        ("[Ant, {env: Ant, physics: {gravity: [0.5, 1]}}]", ["Ant", "Ant(gravity=0.5)", "Ant(gravity=1)"]),
        (
            "{env: Ant, name: A, physics: {mass: [1, 2], damping: 3, gravity: [0, '1e-1']}}",
            ["A (mass=1, gravity=0)", "A (mass=1, gravity=0.1)", "A (mass=2, gravity=0)", "A (mass=2, gravity=0.1)"],
        ),
        ("{env: Ant, name: A, physics: {mass: 2}}", ["A"]),
        ("{env: Ant, physics: , wrappers: , reset_options: , signal: }", ["Ant"]),
        ("{env: Ant, wrappers: a.b.C, signal: {info: cost}}", ["Ant(C, signal=info:cost)"]),
        ("{env: Ant, wrappers: {wrapper: 'a:C', kwargs: {n: 2}}, reset_options: {x: 1}}", ["Ant(C(n=2), x=1)"]),
        ([{"env": "Ant", "physics": {"mass": np.linspace(1, 2, 2)}}], ["Ant(mass=1)", "Ant(mass=2)"]),
    ],
)
def test_labels(tasks, labels):
    assert cell_of(tasks).task_labels() == labels


def test_a_matrix_and_num_tasks_count_the_tasks_of_a_family():
    family = "{env: Ant, physics: {mass: [1, 2, 3]}}"
    assert cell_of(family, num_tasks=3).size == cell_of(family, switching={"matrix": [[1 / 3] * 3] * 3}).size == 3
    with pytest.raises(InputError, match="each of 3 tasks"):
        cell_of(family, switching={"matrix": [[1]]})


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"physics": {"gravty": 2}}, "tasks, entry 2, physics: gravty: unknown key. Did you mean 'gravity'"),
        ({"physics": {"gravity": -9.81}}, "multiplies the model's own gravity"),
        ({"physics": {"mass": [1, 0]}}, "mass: 0 is not allowed"),
        ({"physics": {"mass": float("nan")}}, "not a finite number"),
        ({"physics": {"mass": True}}, "not a finite number"),
        ({"physics": {"mass": []}}, "from 1 to 1,000 factors"),
        ({"physics": {"mass": range(1, 10**12)}}, "from 1 to 1,000 factors"),
        ({"physics": dict.fromkeys(("mass", "gravity", "damping"), range(1, 1001))}, "make 1,000,000,002 tasks"),
        ({"physics": [{"mass": 2}]}, "a factor for each name"),
        ({"wrappers": "ClipAction"}, "Write MODULE:CLASS"),
        ({"wrappers": [{"a:B": {"n": 1}}]}, "{wrapper: MODULE:CLASS, kwargs"),
        ({"wrappers": [Teller]}, f"as the text '{HERE}:Teller'"),
        ({"signal": "cost"}, "such as info:cost"),
        ({"signal": "info:"}, "is not a signal"),
        ({"signal": ["info:a", "info:b"]}, "is not a signal"),
    ],
)
def test_slips_are_refused_as_they_are_read(entry, message):
    with pytest.raises(InputError, match=message):
        cell_of([{"env": "Ant", "physics": {"mass": [1, 2]}}, {"env": "Ant", **entry}])


@pytest.mark.parametrize(
    ("env", "entry", "message"),
    [
        ("CartPole", {"wrappers": "nowhere:It"}, "wrappers: the module 'nowhere' could not be imported"),
        ("CartPole", {"wrappers": f"{HERE}:Afine"}, "Did you mean 'Affine'"),
        ("CartPole", {"wrappers": affine(tims=2)}, "Affine could not be made: TypeError.*tims"),
        ("CartPole", {"wrappers": "builtins:str"}, "not a gymnasium.Env"),
        ("Pong", {"wrappers": "gymnasium.wrappers:AtariPreprocessing"}, "has the zoo's preprocessing already"),
        ("Pong", {"reset_options": {"a": 1}}, "reads none"),
    ],
)
def test_what_cannot_be_made_is_refused(env, entry, message):
    with pytest.raises(InputError, match=message):
        task_from(env, **entry)


def test_each_key_changes_the_fingerprint_and_none_leaves_it():
    entries = [{"physics": {"mass": 2}}, {"physics": {"gravity": 2}}, {"reset_options": {"a": 1}}, {"signal": "info:a"}]
    entries += [{"wrappers": affine(times=times)} for times in (2, 3)]
    plain = resolve_task("Hopper", {}, ROOT).fingerprint
    assert len({plain, *(task_from("Hopper", **entry).fingerprint for entry in entries)}) == 7
    assert task_from("Hopper", study={"signal": "info:a"}, signal="reward").fingerprint == plain


def test_wrappers_go_innermost_first():
    task = task_from(TELLER, wrappers=[affine(plus=2), affine(times=10)], reward_scale=0.5)
    steps = rolled_out(task)
    assert (set(steps.rewards), ended(steps)) == ({15}, [120] * 3)


@pytest.mark.parametrize("wrapper", [affine(plus=-1), affine("WithTheSameSpec", plus=-1), f"{HERE}:without_a_bonus"])
@pytest.mark.parametrize("shown", [False, True])
def test_no_wrapper_is_bypassed_on_mujoco(wrapper, shown):
    tasks = [task_from("Hopper", physics={"mass": 2}, wrappers=wrappers) for wrappers in ([], wrapper)]
    plain, wrapped = (rolled_out(task.shown_as(0, 2) if shown else task).rewards for task in tasks)
    np.testing.assert_allclose(wrapped, plain - 1, atol=1e-12)


def test_a_kwarg_may_name_a_function():
    wrapper = {"wrapper": "gymnasium.wrappers:TransformReward", "kwargs": {"func": "python:operator:neg"}}
    assert set(rolled_out(task_from("CartPole", wrappers=wrapper)).rewards) == {-1}


@pytest.mark.parametrize(
    ("wrapper", "kwargs", "shape", "limit"),
    [
        ("gymnasium.wrappers:FrameStackObservation", {"stack_size": 2}, (2, 3), 200),
        ("gymnasium.wrappers:TimeLimit", {"max_episode_steps": 30}, (3,), 30),
        ("gymnasium.wrappers:TimeLimit", {"max_episode_steps": 300}, (3,), 200),
        ("gymnasium.wrappers:MaxAndSkipObservation", {"skip": 4}, (3,), 50),
        (f"{HERE}:NeverEnds", {}, (3,), None),
    ],
)
def test_spaces_and_the_time_limit_are_those_after_wrapping(wrapper, kwargs, shape, limit):
    task = task_from("Pendulum", wrappers={"wrapper": wrapper, "kwargs": kwargs})
    assert (task.observation_space.shape, task.time_limit) == (shape, limit)
    assert task.wrapped_by(gym.Wrapper).time_limit == limit


def study_beside_a_wrapper(folder, bonus, factor):
    (folder / "my_wrappers.py").write_text(MINE.format(bonus=bonus))
    (folder / "factor.txt").write_text(str(factor))
    wrapper = {"wrapper": "my_wrappers:Paid", "kwargs": {"data_file": "factor.txt"}}
    (path := folder / "study.yaml").write_text(yaml.dump({"tasks": {"env": "CartPole", "wrappers": wrapper}, **QUICK}))
    return path


@pytest.mark.slow
def test_an_edit_to_a_wrapper_or_its_file_is_rolled_out_afresh(measure, tmp_path):
    for bonus, factor in ((1, 2), (5, 2), (5, 3)):
        run = measure(study_beside_a_wrapper(tmp_path, bonus, factor), tmp_path / "out")
        assert run.tasks["reward_rate"].tolist() == [bonus + factor]


def test_a_wrapper_beside_the_study_reaches_rays_workers(measure_on_ray, tmp_path):
    assert measure_on_ray(study_beside_a_wrapper(tmp_path, 1, 2), tmp_path / "out").tasks["reward_rate"].tolist() == [3]


@pytest.mark.parametrize("wrappers", [[], f"{HERE}:DropsOptions"])
def test_every_reset_gets_a_fresh_copy_of_its_options(wrappers):
    assert ended(rolled_out(task_from(TELLER, reset_options={"levels": [5, 7]}, wrappers=wrappers))) == [28] * 3


@pytest.mark.parametrize(("key", "paid"), [("cost", [1, 2, 3, 4]), ("success", [0, 1, 0, 0]), ("boxed", [3] * 4)])
def test_a_signal_is_paid_and_scaled_and_returns_sum_it_unscaled(key, paid):
    task = task_from(TELLER, signal=f"info:{key}", reward_scale=2)
    for steps in map(rolled_out, (task, task.wrapped_by(gym.wrappers.NormalizeReward))):
        assert (steps.rewards.tolist(), ended(steps)) == ([2 * each for each in paid] * 3, [sum(paid)] * 3)


def test_a_signal_is_not_bypassed_on_mujoco():
    plain, run, control = (
        rolled_out(task_from("HalfCheetah", signal=signal)).rewards
        for signal in ("reward", "info:reward_run", "info:reward_ctrl")
    )
    np.testing.assert_allclose(run + control, plain, atol=1e-6)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("sucess", "has no 'sucess' after a step. It has 'cost', 'success', .* Did you mean 'success'"),
        ("is_success", "such as an episode's last, give the task a wrapper that fills it in"),
        ("is_early", "at only some steps. To measure it, give the task a wrapper"),
        *((key, "which is not one number") for key in ("word", "pair", "nothing")),
    ],
)
def test_a_signal_that_is_not_always_a_number_is_refused_before_any_work(key, message, measure, tmp_path):
    with pytest.raises(InputError, match=message):
        measure({"tasks": TELLER, "signal": f"info:{key}", **QUICK}, tmp_path)
    assert list(tmp_path.glob("blocks/*")) == []
    with pytest.raises(InputError, match=message):
        plan_study(load_study({"tasks": TELLER, "signal": f"info:{key}", **LEARNER}))


@pytest.mark.parametrize(("keys"), first_is_quick([QUICK, LEARNER | {"steps": 512, "seeds": 1}]))
def test_a_signal_that_goes_missing_late_stops_the_run(keys, measure, tmp_path):
    task = payout() | {"wrappers": f"{HERE}:ForgetsLate", "signal": "info:cost"}
    with pytest.raises(InputError, match="has 'cost' at only some steps"):
        measure({"tasks": task, **keys, "tau": 400}, tmp_path)


def test_a_wrapper_can_fill_a_signal_in():
    assert ended(rolled_out(task_from(TELLER, signal="info:is_success", wrappers=f"{HERE}:FillsIn"))) == [1] * 3


def test_a_studys_signal_is_swept_and_a_tasks_own_wins(measure, tmp_path):
    tasks = [TELLER, {"env": TELLER, "signal": "info:success"}]
    run = measure({"tasks": tasks, "signal": ["reward", "info:cost"], **QUICK}, tmp_path)
    assert run.results["signal"].tolist() == ["reward", "info:cost"]
    assert run.tasks["reward_rate"].tolist() == [1, 0.25, 2.5, 0.25]
    assert run.tasks["signal"].tolist() == ["reward", "info:success", "info:cost", "info:success"]
    assert not tasks_with_hashes(run)["is_ambiguous"].any()


@pytest.mark.slow
def test_learner_cells_that_differ_in_signal_have_tasks_and_trials_of_their_own():
    cells = plan_study(load_study({"tasks": TELLER, "signal": ["reward", "info:cost"], **LEARNER})).cells
    assert [ended(rolled_out(cell.task_list.tasks[0], 4)) for cell in cells] == [[4], [10]]
    assert len({cell.trial(cell.points[0], 0).name for cell in cells}) == 2


@pytest.mark.slow
def test_live_tasks_take_the_same_keys_and_stay_as_they_were():
    keys = {"physics": {"gravity": [0.5, 2]}, "wrappers": f"{HERE}:FillsIn", "signal": "info:x_velocity"}
    made = gym.make("Hopper-v5")
    named, *live = (
        pmt_ray.measure({"env": env, **keys}, **QUICK, quiet=True).tasks["reward_rate"].tolist()
        for env in ("Hopper-v5", made, lambda: gym.make("Hopper-v5"))
    )
    assert live == [named, named]
    assert (len(set(named)), made.unwrapped.model.opt.gravity[2]) == (2, -9.81)


def test_the_switching_environment_takes_them_too():
    tasks = [TELLER, {"env": TELLER, "signal": "reward", "reset_options": {"levels": [7]}, "wrappers": affine(plus=1)}]
    env, paid = gym.make("pmt/Switching-v0", tasks=tasks, tau=3, switching="cycle", signal="info:cost"), {}
    for seed in (0, None):
        task = env.reset(seed=seed)[1]["task"]
        paid[task] = [env.step(0)[1] for _ in range(3)]
    assert paid == {0: [1, 2, 3], 1: [8, 8, 8]}


def test_the_switching_environment_takes_visit_length():
    env, cuts = gym.make("pmt/Switching-v0", tasks="Pendulum", tau=4, visit_length="geometric"), []
    env.reset(seed=0)
    for step in range(2000):
        if env.step(np.zeros(1))[3]:
            cuts.append(step)
            env.reset()
    assert (np.diff(cuts).mean(), np.mean(np.diff(cuts) == 1)) == pytest.approx((4, 1 / 4), rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("kwargs", [{}, {"obs_type": "ram", "frameskip": 4}])
def test_on_atari_wrappers_see_clipped_rewards_and_returns_stay_the_games_scores(kwargs):
    kwargs = {"max_num_frames_per_episode": 800, **kwargs}
    plain, wrapped = (
        rolled_out(task_from("SpaceInvaders", kwargs=kwargs, **entry), 220)
        for entry in ({}, {"wrappers": affine(times=3, plus=1), "reward_scale": 2})
    )
    assert plain.rewards.max() == 1
    assert wrapped.rewards.tolist() == (2 * (3 * plain.rewards + 1)).tolist()
    assert ended(wrapped) == ended(plain) != []
    assert ended(rolled_out(task_from("SpaceInvaders", kwargs=kwargs, wrappers=f"{HERE}:DropsInfo"), 220)) == ended(
        plain
    )


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["random", "bundled"])
def test_on_atari_a_signal_is_not_clipped_and_is_summed_over_a_whole_game(policy):
    task = task_from("Breakout", kwargs={"max_num_frames_per_episode": 600}, signal="info:lives")
    steps = rolled_out(task, 160, policy)
    end = np.flatnonzero(~np.isnan(steps.episode_returns))[0]
    assert (steps.rewards[0], steps.episode_returns[end]) == (5, steps.rewards[: end + 1].sum())
    assert policy == "bundled" or len(set(steps.rewards[: end + 1])) > 2


def test_on_atari_wrappers_do_not_go_with_a_policy_that_sees_the_game_its_own_way():
    task = task_from("Pong", wrappers=affine())
    with pytest.raises(InputError, match="bundled reads the RAM of Pong"):
        load_player("bundled", task)
    with pytest.raises(InputError, match="brings its own preprocessing"):
        task.wrapped_by(gym.Wrapper)

"""Graphs as exporters write them, held to the networks that they came from."""

import json
import pickle
import warnings

import gymnasium as gym
import numpy as np
import onnx
import pytest
import torch
from gymnasium import spaces
from onnx import parser
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

import pmt_ray
from pmt_ray import InputError
from pmt_ray.policies.actions import BadAction
from tests.conftest import agent_for, first_is_quick, pmt_here
from tests.policies.checkpoints import act, new_model
from tests.policies.envs import SHAPED, THROTTLE, VECTOR, actions_taken
from tests.test_docs import MODULES
from tests.twins import sb3_agent

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")

PAIR = spaces.Box(-9, 9, (2,))


class Forward(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.fixture
def exported(tmp_path):
    def export(module, *examples, **options):
        torch.onnx.export(module, examples, tmp_path / "torch.onnx", dynamo=False, **options)
        return f"onnx:{tmp_path}/torch.onnx"

    torch.manual_seed(0)
    return export


@pytest.fixture
def written(tmp_path):
    """A graph in ONNX's own text form."""

    def write(graph, opset=17):
        model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> policy {graph}')
        onnx.save(model, tmp_path / "text.onnx")
        return f"onnx:{tmp_path}/text.onnx"

    return write


def samples(space, count=20):
    space.seed(0)
    return [space.sample() for _ in range(count)]


def observations_under(agent, steps):
    env, seen = agent.task.make(), []
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        seen.append(observation)
        observation, _, terminated, truncated, _ = env.step(act(agent, [observation])[0])
        observation = env.reset()[0] if terminated or truncated else observation
    return seen


class TestTheManualsRecipeForSb3:
    @pytest.fixture
    def export(self):
        exec(MODULES["export_sb3.py"], names := {})
        return names["export"]

    @pytest.mark.slow
    @pytest.mark.parametrize("env", ["HalfCheetah", "Hopper", "CartPole"])
    def test_a_ppo_agent_of_the_zoo_acts_as_under_sb3(self, env, export, zoo_dir, tmp_path):
        theirs = agent_for("zoo:ppo", env, zoo_dir)
        model, vec_env = sb3_agent(zoo_dir, "ppo", theirs.trained_on, theirs.task.make())
        assert isinstance(vec_env, VecNormalize) == (env != "CartPole")
        export(model, tmp_path / "agent.onnx", None if env == "CartPole" else vec_env)
        ours, seen = agent_for(f"onnx:{tmp_path}/agent.onnx", env), observations_under(theirs, 1000)
        np.testing.assert_allclose(act(ours, seen), act(theirs, seen), rtol=0, atol=1e-5)
        assert ours.warnings == ()

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("algorithm", "env"),
        [("ppo", "Pendulum-v1"), ("ppo", "Acrobot-v1"), ("sac", "Pendulum-v1"), ("dqn", "Acrobot-v1")],
    )
    def test_an_agent_with_statistics_acts_as_under_sb3(self, algorithm, env, export, tmp_path):
        vec_env = VecNormalize(DummyVecEnv([lambda: gym.make(env)]), clip_obs=1.5)
        model = new_model(algorithm, "MlpPolicy", vec_env)
        vec_env.reset()
        for action in samples(vec_env.action_space, 100):
            vec_env.step(np.array([action]))
        model.save(tmp_path / "agent.zip")
        vec_env.save(tmp_path / "vecnormalize.pkl")
        export(model, tmp_path / "agent.onnx", model.get_vec_normalize_env())
        ours, theirs = (
            agent_for(source, env) for source in (f"onnx:{tmp_path}/agent.onnx", f"sb3:{tmp_path}/agent.zip")
        )
        seen = observations_under(theirs, 100) + samples(theirs.task.observation_space, 100)
        np.testing.assert_allclose(act(ours, seen), act(theirs, seen), rtol=0, atol=1e-5)
        assert len(np.unique(act(ours, seen))) > 1
        assert ours.warnings == ()


class TestSb3sWholePolicy:
    """It gives actions, values and log-probabilities, without names."""

    @staticmethod
    def source(exported, model, deterministic=True, **options):
        example = model.policy.obs_to_tensor(model.observation_space.sample())[0]
        return exported(Forward(lambda seen: model.policy(seen, deterministic), model.policy), example, **options)

    @pytest.mark.parametrize(
        ("sees", "acts"),
        [
            (VECTOR, spaces.Discrete(5)),
            (VECTOR, VECTOR),
            (spaces.Discrete(6), spaces.MultiDiscrete([3, 4])),
            (spaces.Box(0, 255, (40, 36, 3), np.uint8), PAIR),
        ],
    )
    def test_acts_as_predict(self, sees, acts, exported):
        kind = "CnnPolicy" if len(sees.shape) == 3 else "MlpPolicy"
        model, seen = new_model("ppo", kind, gym.make(SHAPED, sees=sees, acts=acts)), samples(sees)
        agent = agent_for(self.source(exported, model), SHAPED, sees=sees, acts=acts)
        np.testing.assert_allclose(act(agent, seen), model.predict(np.array(seen), deterministic=True)[0], atol=1e-4)

    def test_a_lone_float_needs_a_name(self, exported):
        model = new_model("ppo", "MlpPolicy", "Pendulum-v1")
        with pytest.raises(InputError, match=r"not clear which of its outputs .*output_names=\['action'\]"):
            agent_for(self.source(exported, model), "Pendulum")
        agent, seen = agent_for(self.source(exported, model, output_names=["action"]), "Pendulum"), samples(VECTOR)
        np.testing.assert_allclose(act(agent, seen), model.predict(np.array(seen), deterministic=True)[0], atol=1e-5)

    @pytest.mark.parametrize(("acts", "operator"), [(PAIR, "RandomNormalLike"), (spaces.Discrete(5), "Multinomial")])
    def test_its_own_sampling_is_refused(self, acts, operator, exported):
        model = new_model("ppo", "MlpPolicy", gym.make(SHAPED, acts=acts))
        with pytest.raises(InputError, match=f"random numbers of its own, in a {operator}.*deterministic=True"):
            agent_for(self.source(exported, model, deterministic=False), SHAPED, acts=acts)

    def test_another_number_of_actions_is_refused(self, exported):
        source = self.source(exported, new_model("ppo", "MlpPolicy", gym.make(SHAPED)))
        with pytest.raises(InputError, match="chooses among 5 actions, and the task has 6"):
            agent_for(source, SHAPED, acts=spaces.Discrete(6))
        with pytest.raises(InputError, match="not clear which of its outputs"):
            agent_for(source, SHAPED, acts=spaces.Box(-1, 1, (1,)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("shape", "axes"), [((1, 3), {}), ((3,), {}), ((8, 3), {"seen": [0]}), ((1, 1, 3), {})])
def test_any_batch_axis_and_precision(shape, axes, dtype, exported):
    network, seen = nn.Linear(3, 2, dtype=dtype), samples(VECTOR)
    axes = {name: {0: "batch"} for name in axes}
    source = exported(network, torch.zeros(shape, dtype=dtype), input_names=["seen"], dynamic_axes=axes)
    expected = network(torch.tensor(np.array(seen), dtype=dtype)).detach()
    np.testing.assert_allclose(act(agent_for(source, SHAPED, acts=PAIR), seen), expected, atol=1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "most = ReduceMax<axes = [0]>(seen) action = Identity(most)",  # It mixes the rows of a batch.
        "shape = Constant<value = int64[2] {1, 3}>() action = Reshape(seen, shape)",  # It fails on more than one.
    ],
)
def test_an_action_does_not_depend_on_its_batch(body, written):
    source = written(f"(float[N, 3] seen) => (float[M, 3] action) {{ {body} }}")
    np.testing.assert_array_equal(act(agent_for(source, SHAPED, acts=VECTOR), samples(VECTOR)), samples(VECTOR))


@pytest.mark.parametrize(("dtype", "channels_last"), [(torch.uint8, False), (torch.float32, True)])
def test_atari_frames(dtype, channels_last, exported):
    network = nn.Sequential(nn.Conv2d(4, 2, 12, 12), nn.Flatten(), nn.Linear(98, 6))
    order, shape = ((0, 3, 1, 2), (1, 84, 84, 4)) if channels_last else ((0, 1, 2, 3), (1, 4, 84, 84))
    whole = Forward(lambda frames: network(frames.permute(order) / 127.5 - 1), network)
    agent = agent_for(exported(whole, torch.zeros(shape, dtype=dtype)), "Pong")
    seen = samples(agent.task.observation_space)
    expected = network(torch.tensor(np.array(seen)) / 127.5 - 1).argmax(1)
    assert (act(agent, seen).tolist(), agent.actions) == (expected.tolist(), "greedy")
    assert len(set(expected.tolist())) > 2


def test_states_and_actions_that_do_not_start_at_zero(written):
    source = written("(float[1, 3] state) => (float[1, 3] q) { q = Identity(state) }")
    agent = agent_for(source, SHAPED, sees=spaces.Discrete(3, start=4), acts=spaces.Discrete(3, start=-1))
    assert act(agent, [4, 6, 5]).tolist() == [-1, 1, 0]


def test_a_dict_is_fed_by_name(exported):
    sees = spaces.Dict(goal=PAIR, place=PAIR, unused=VECTOR, speed=spaces.Discrete(3))
    towards = Forward(lambda speed, place, goal: (goal - place) * speed / 4)
    examples = torch.ones(1, dtype=torch.int32), torch.zeros(1, 2), torch.ones(1, 2)
    agent = agent_for(
        exported(towards, *examples, input_names=["speed", "place", "goal:0"]), SHAPED, sees=sees, acts=PAIR
    )
    expected = [(it["goal"] - it["place"]) * it["speed"] / 4 for it in samples(sees)]
    np.testing.assert_allclose(act(agent, samples(sees)), expected, rtol=1e-6)
    with pytest.raises(
        InputError, match=r"input 'target' \(float32, shape \[1, 2\]\) is not among .* 'goal' \(float32"
    ):
        agent_for(exported(towards, *examples, input_names=["speed", "place", "target"]), SHAPED, sees=sees, acts=PAIR)


def test_recurrent_state_is_carried_and_starts_afresh_with_each_episode(exported):
    cell = nn.LSTMCell(3, 2)

    def step(seen, hidden, kept):
        hidden, kept = cell(seen, (hidden, kept))
        return 2 * hidden, hidden, kept

    examples = torch.zeros(1, 3), torch.zeros(1, 2), torch.ones(1, 2)
    names = {"input_names": ["seen", "h_in", "c_in"], "output_names": ["mean", "h_out", "c_out"]}
    agent = agent_for(exported(Forward(step, cell), *examples, **names), SHAPED, acts=PAIR)
    for seed, taken in actions_taken(agent).items():
        env = agent.task.make()
        (seen, _), state = env.reset(seed=seed), None
        for action in taken:
            state = cell(torch.tensor(seen), state)
            np.testing.assert_allclose(action, 2 * state[0].detach(), atol=1e-6)
            seen, _, _, truncated, _ = env.step(action)
            seen, state = (env.reset()[0], None) if truncated else (seen, state)


@pytest.mark.parametrize(
    ("last", "name"),
    first_is_quick(
        [("Identity", "out"), ("Softmax", "out"), ("LogSoftmax", "logits"), ("Softmax", "probs"), ("Softmax", "logits")]
    ),
)
def test_sampled_actions_follow_the_softmax_and_each_lanes_generator(last, name, written):
    logits = "scores = Constant<value = float[1, 3] {0, 2, 1}>()"
    source = written(f"(float[1, 3] seen) => (float[1, 3] {name}) {{ {logits} {name} = {last}(scores) }}")
    greedy, sampled = (agent_for(source, SHAPED, actions=how, acts=spaces.Discrete(3)) for how in (None, "sampled"))
    drawn = act(sampled, [np.zeros(3)] * 3000)
    np.testing.assert_allclose(np.bincount(drawn) / 3000, np.exp([0, 2, 1]) / np.exp([0, 2, 1]).sum(), atol=0.03)
    assert act(sampled, [np.zeros(3)] * 50).tolist() == drawn[:50].tolist()
    assert set(act(greedy, [np.zeros(3)] * 50)) == {1}
    assert greedy.fingerprint != sampled.fingerprint


def test_noise_in_an_unused_output_does_no_harm(written):
    body = "noise = RandomNormalLike(seen) drawn = Add(seen, noise) action = Identity(seen)"
    source = written(f"(float[3] seen) => (float[3] drawn, float[3] action) {{ {body} }}")
    np.testing.assert_array_equal(act(agent_for(source, SHAPED, acts=VECTOR), samples(VECTOR)), samples(VECTOR))


@pytest.mark.parametrize("layer", [nn.Dropout(0.5), nn.BatchNorm1d(3)], ids=["Dropout", "BatchNormalization"])
def test_a_module_in_training_mode_is_refused(layer, exported):
    options = {"input_names": ["seen"], "dynamic_axes": {"seen": {0: "batch"}}, "do_constant_folding": False}
    with warnings.catch_warnings(action="ignore"):
        source = exported(layer, torch.rand(4, 3), training=torch.onnx.TrainingMode.TRAINING, **options)
    with pytest.raises(InputError, match=r"is in training mode. Call eval\(\)"):
        agent_for(source, SHAPED, acts=VECTOR)


def test_actions_are_clipped_with_a_warning(written):
    agent = agent_for(written("(int64[1] s) => (float[1] a) { a = Constant<value = float[1] {3}>() }"), THROTTLE)
    assert act(agent, [0]).tolist() == [[1]]
    assert ["They are clipped" in warning for warning in agent.warnings] == [True]


def test_a_tanh_that_was_not_rescaled_gets_a_warning(written):
    source = written("(float[1] s) => (float[1] a) { squashed = Tanh(s) a = Identity(squashed) }")
    assert agent_for(source, THROTTLE).warnings == ()
    assert ["ends in a tanh" in warning for warning in agent_for(source, THROTTLE, limit=2).warnings] == [True]


@pytest.mark.parametrize(
    ("output", "last", "acts"),
    [
        ("float[3]", "Identity", VECTOR),
        ("float[3]", "Identity", spaces.Discrete(3)),
        ("int64[1]", "ArgMax", spaces.Discrete(3)),
    ],
)
def test_nan_stops_the_run(output, last, acts, written):
    source = written(f"(float[3] seen) => ({output} out) {{ scores = Neg(seen) out = {last}(scores) }}")
    with pytest.raises(BadAction):
        act(agent_for(source, SHAPED, acts=acts), [np.float32([0, np.nan, 1])])


SAME = "{ out = Identity(seen) }"
NOISY_BRANCH = """{ yes = Constant<value = bool {1}>() out = If(yes) <
    then_branch = one () => (float[3] a) { a = RandomUniformLike(seen) },
    else_branch = other () => (float[3] b) { b = Identity(seen) }> }"""


@pytest.mark.parametrize(
    ("graph", "task", "message"),
    [
        (
            f"(float[N, 4] seen) => (float[N, 4] out) {SAME}",
            {},
            r"'seen' \(float32, shape \[any, 4\]\).* of shape \[3\]",
        ),
        (f"(float[32, 3] seen) => (float[32, 3] out) {SAME}", {}, "batch of one observation, and not of 32"),
        (f"(int64[3] seen) => (int64[3] out) {SAME}", {}, "int64 cannot hold"),
        (f"(uint8[1] seen) => (uint8[1] out) {SAME}", {"sees": spaces.Discrete(500)}, "uint8 cannot hold"),
        (
            f"(float[3] seen) => (float[3] out) {SAME}",
            {},
            r"'out' \(float32, shape \[3\]\), and the task takes one of 5",
        ),
        (f"(float[3] seen) => (float[3] out) {SAME}", {"acts": PAIR}, r"takes float32 actions of shape \[2\]"),
        (f"(float[3] seen) => (float[3] out) {SAME}", {"acts": spaces.Dict(a=VECTOR)}, "cannot be an action in Dict"),
        (f"(float[3] seen) => (float[3] out) {SAME}", {"sees": spaces.Tuple([VECTOR])}, "Flatten it"),
        (f"(float[3] seen) => (float[3] out) {SAME}", {"acts": VECTOR, "actions": "sampled"}, "cannot be sampled"),
        (f"(float[3] seen, float[8] h) => (float[3] out) {SAME}", {}, r"'h' \(float32, shape \[8\]\).*NAME_in"),
        (f"(float[3] seen) => (float[3] out) {NOISY_BRANCH}", {"acts": VECTOR}, "in a RandomUniformLike"),
        ("(float[3] seen) => (float[1] action) { action = ReduceMean(seen) }", {}, "takes whole numbers"),
        ("(float[3] seen) => (float[3] logits) { logits = Neg(seen) }", {"acts": VECTOR}, "it gives 'logits'"),
        ("(float[3] seen) => (float[3] out) { out = Unheard(seen) }", {}, "ONNX Runtime cannot load it.*Unheard"),
        (
            "(float[3] seen) => (float[3] mean, float[3] spread) { mean = Neg(seen) spread = Abs(seen) }",
            {"acts": VECTOR},
            "not clear which of its outputs 'mean' .*'spread'",
        ),
        (
            "(float[N] seen) => (float[2] out) { two = Constant<value = int64[1] {2}>() out = Reshape(seen, two) }",
            {"acts": PAIR},
            r"failed on the task's first observation, given 'seen' \(float32, shape \[3\]\)",
        ),
        (
            "(float[3] seen, float[2] h_in) => (float[3] out, float[3] h_out) { out = Neg(seen) h_out = Abs(seen) }",
            {"acts": VECTOR},
            "'h_out' .* cannot be fed back into its input 'h_in'",
        ),
    ],
)
def test_a_graph_that_does_not_fit_is_refused_by_name(graph, task, message, written):
    with pytest.raises(InputError, match=f"text.onnx cannot act on Shaped-v0: .*{message}"):
        agent_for(written(graph), SHAPED, **task)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: b"", "is empty"),
        (lambda whole: whole[: len(whole) // 2], "was cut short"),
        (lambda whole: b"policy: mine\n", "is not an ONNX model"),
        (lambda whole: b"PK\x03\x04" + whole, "is a zip.*sb3:PATH"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_file_that_is_no_model(damage, message, exported, tmp_path):
    source, path = exported(nn.Linear(4, 2), torch.zeros(1, 4)), tmp_path / "torch.onnx"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"torch.onnx .*{message}"):
        agent_for(source, "CartPole")


def test_a_wrong_path(exported, tmp_path):
    exported(nn.Linear(4, 2), torch.zeros(1, 4))
    for source, message in {
        f"onnx:{tmp_path}/torch": "There is no file .* Did you mean 'torch.onnx'",
        f"onnx:{tmp_path}": "is a folder.*torch.onnx",
        "actor.onnx": "Write onnx:actor.onnx",
        "onnx": "Write onnx:PATH",
    }.items():
        with pytest.raises(InputError, match=message):
            agent_for(source, "CartPole")


def balancing(folder, gain=1.0):
    """A policy for CartPole, with its weights in a file of their own."""
    network, path = nn.Linear(4, 2, bias=False), folder / "balance.onnx"
    network.weight.data[:] = torch.tensor([[0, 0, 0, 0], [0, 0, gain, gain]])
    torch.onnx.export(network, (torch.zeros(1, 4),), path, dynamo=False)
    (folder / "weights.data").unlink(missing_ok=True)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.data", size_threshold=0)
    return f"onnx:{path}"


def test_weights_in_a_data_file_travel_and_count(tmp_path):
    falling, graph = agent_for(balancing(tmp_path, -1), "CartPole"), (tmp_path / "balance.onnx").read_bytes()
    agent = agent_for(source := balancing(tmp_path), "CartPole")
    assert (tmp_path / "balance.onnx").read_bytes() == graph
    assert falling.fingerprint != agent.fingerprint == agent_for(source, "CartPole").fingerprint

    leaning, data = [np.float32([0, 0, 1, 0])], tmp_path / "weights.data"
    assert (act(falling, leaning), act(agent, leaning)) == (0, 1)
    for damage in (lambda: data.write_bytes(data.read_bytes()[:10]), data.unlink):
        damage()
        with pytest.raises(InputError, match="keeps its weights in another file"):
            agent_for(source, "CartPole")
    assert act(pickle.loads(pickle.dumps(agent)), leaning) == 1


def test_the_check_takes_a_path_from_the_shell(tmp_path):
    balancing(tmp_path)
    checked = pmt_here("policy", "check", "onnx:balance.onnx", "CartPole", "--episodes", 2, "--json", cwd=tmp_path)
    assert json.loads(checked.stdout)["mean_return"] > 200


def test_workers_give_what_measure_does(measure_on_ray, tmp_path):
    tasks, source = [{"env": "CartPole", "kwargs": {"sutton_barto_reward": True}}], balancing(tmp_path)
    keys = {"actions": "sampled", "tau": 100, "method": "direct", "horizon": 32, "epsilon": 0.02, "seeds": 1}
    run = measure_on_ray({"tasks": tasks, "policy": source, **keys}, tmp_path / "run")
    here = pmt_ray.measure(tasks, source, **keys)
    assert run.results[["reward_rate", "t_ret"]].equals(here.results[["reward_rate", "t_ret"]])
    assert run.results.at[0, "reward_rate"] < -0.01, "the greedy policy would not fall"

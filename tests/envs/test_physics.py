from xml.etree import ElementTree

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from pmt_ray.envs.interface import BadInterface
from pmt_ray.envs.lockstep import in_lockstep
from pmt_ray.envs.locomotion import Locomotion
from pmt_ray.envs.task_entry import FACTORS
from pmt_ray.errors import InputError
from pmt_ray.policies.sources import load_player
from tests.conftest import first_is_quick
from tests.envs.variants import HERE, task_from

# What Gymnasium's bodies lack: a contact pair, a damped tendon, a given inertia, servos, a muscle and limits of force.
RIG = """<mujoco><option timestep="0.005"/><statistic extent="7"/>
<default><geom friction="0.8 0.005 0.0001"/></default>
<worldbody><geom name="floor" type="plane" size="9 9 1"/>
  <body pos="0 0 0.1"><joint name="x" type="slide" axis="1 0 0" damping="0.5"/><joint name="z" type="slide"/>
    <geom name="foot" size="0.1"/>
    <body pos="0 0 0.3"><joint name="a" axis="0 1 0" actuatorfrcrange="-2 2"/><geom size="0.05" pos="0.1 0 0"/>
      <body pos="0 0 0.3"><joint name="b" axis="0 1 0" range="-40 40"/>
        <inertial pos="0 0 0.1" mass="0.4" diaginertia="0.01 0.02 0.02"/></body></body></body></worldbody>
<contact><pair geom1="floor" geom2="foot" friction="0.3 0.3 0.005 0.0001 0.0001"/></contact>
<tendon><fixed name="t" damping="0.2"><joint joint="a" coef="1"/><joint joint="b" coef="-1"/></fixed></tendon>
<actuator><motor joint="x" gear="40" ctrlrange="-1 1"/><position joint="a" kp="5" kv="0.1" ctrlrange="-1 1"/>
  <velocity joint="b" kv="0.5" forcerange="-0.3 0.3" ctrlrange="-1 1"/>
  <muscle tendon="t" scale="20" lengthrange="-2 2" ctrlrange="0 1"/></actuator></mujoco>"""
# By factor: the tags that it changes, their attributes, and MuJoCo's default where that is not zero.
EDITS = {
    "gravity": [("option", "gravity", "0 0 -9.81")],
    "friction": [("geom", "friction", "1 0.005 0.0001"), ("pair", "friction", None)],
    "mass": [
        ("geom", "density", "1000"),
        *(("geom", "mass", None), ("compiler", "settotalmass", None)),
        *(("inertial", "mass", None), ("inertial", "diaginertia", None)),
    ],
    "damping": [("joint", "damping", None), ("fixed", "damping", None)],
    "strength": [
        *(("motor", "gear", None), ("joint", "actuatorfrcrange", None), ("muscle", "scale", None)),
        *(("position", "kp", None), ("position", "kv", None), ("velocity", "kv", None)),
        ("velocity", "forcerange", None),
    ],
}


def edited(source, factors, path):
    root = ElementTree.parse(source).getroot()
    defaults = root.find("default")
    if defaults.find("geom") is None:
        ElementTree.SubElement(defaults, "geom")
    for name, factor in factors.items():
        for tag, attribute, usual in EDITS[name]:
            if usual:  # Spelled out, since a short list leaves its later numbers at their defaults.
                holder = (root if tag == "option" else defaults).find(tag)
                given = holder.get(attribute, "").split()
                holder.set(attribute, " ".join(given + usual.split()[len(given) :]))
            for element in root.iter(tag):
                if values := element.get(attribute):
                    element.set(attribute, " ".join(repr(float(value) * factor) for value in values.split()))
    ElementTree.ElementTree(root).write(path)
    return str(path)


def twins(env_id, factors, folder, **kwargs):
    """The task with `physics`, and Gymnasium's own on an edited file, which most v4 classes take no argument for."""
    ours, theirs = task_from(env_id, kwargs=kwargs, physics=factors).make(), task_from(env_id, kwargs=kwargs).make()
    bare = theirs.unwrapped
    bare.fullpath = edited(bare.fullpath, factors, folder / "edited.xml")
    bare.model, bare.data = bare._initialize_simulation()
    return ours, theirs


def play(env, steps=60):
    rng, space = np.random.default_rng(0), env.action_space
    env.reset(seed=0)
    return np.array([np.hstack(env.step(rng.uniform(space.low, space.high))[:3]) for _ in range(steps)])


@pytest.mark.parametrize("name", first_is_quick(FACTORS))
@pytest.mark.parametrize(
    "env_id", first_is_quick(["HalfCheetah-v4", "Hopper-v4", "Ant-v4", "Walker2d-v5", "Humanoid-v5"])
)
def test_a_factor_equals_an_edited_file_step_for_step(env_id, name, tmp_path):
    # The compiler multiplies a density by a volume, so only a power of two gives masses with the very same bits.
    ours, theirs = twins(env_id, {name: 2 if name == "mass" else 0.7}, tmp_path)
    assert np.array_equal(played := play(ours), play(theirs))
    assert not np.allclose(played, play(task_from(env_id).make()))


@pytest.mark.parametrize("env_id", ["HalfCheetah-v5", "Swimmer-v4", "Hopper-v5"])
def test_all_factors_at_once_equal_it_within_rounding(env_id, tmp_path):
    ours, theirs = twins(env_id, dict(zip(FACTORS, (0.6, 1.3, 1.7, 0.4, 1.1), strict=True)), tmp_path)
    np.testing.assert_allclose(play(ours, 25), play(theirs, 25), rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", FACTORS)
def test_so_does_every_array_of_a_model_with_pairs_tendons_and_servos(name, tmp_path):
    (rig := tmp_path / "rig.xml").write_text(RIG)
    ours, theirs = twins("HalfCheetah-v5", {name: 0.5}, tmp_path, xml_file=str(rig))
    mine, wanted = ours.unwrapped.model, theirs.unwrapped.model
    for one, other in ((mine, wanted), (mine.stat, wanted.stat), (mine.opt, wanted.opt)):
        for key in dir(one):
            if np.asarray(value := getattr(one, key)).dtype == np.float64:
                np.testing.assert_allclose(value, getattr(other, key), rtol=1e-12, atol=1e-15, err_msg=key)
    assert np.array_equal(played := play(ours), play(theirs))
    assert not np.allclose(played, play(task_from("HalfCheetah-v5", kwargs={"xml_file": str(rig)}).make()))


def test_without_gravity_a_body_at_rest_stays_there():
    bare = task_from("Hopper", physics={"gravity": 0}).make().unwrapped
    mujoco.mj_step(bare.model, bare.data, 100)
    assert bare.data.qpos.tolist() == bare.model.qpos0.tolist()


def test_the_fast_path_is_kept_and_has_the_factors(tmp_path):
    ours, theirs = twins("Hopper-v4", {"mass": 0.5, "gravity": 1.5}, tmp_path)
    batch, limit = in_lockstep([ours], 1000)
    assert (type(batch), limit) == (Locomotion, 1000)
    ours.reset(seed=0), theirs.reset(seed=0)
    for action in np.random.default_rng(0).uniform(-1, 1, (50, 3)):
        assert [part[0].tolist() for part in batch.step([action])[:2]] == [
            part.tolist() for part in theirs.step(action)[:2]
        ]


@pytest.mark.parametrize("source", ["bundled", "zoo:trpo"])
def test_a_policy_of_the_plain_body_needs_no_change(source, request, monkeypatch):
    if source != "bundled":
        monkeypatch.setenv("PMT_ZOO_DIR", str(request.getfixturevalue("zoo_dir")))
    plain, heavy = (load_player(source, task_from("Hopper", physics=physics)) for physics in ({}, {"mass": 2}))
    assert (heavy.warnings, heavy.policy.fingerprint) == (plain.warnings, plain.policy.fingerprint)
    assert heavy.fingerprint != plain.fingerprint


def test_a_factor_of_one_is_the_plain_task():
    assert task_from("Hopper", physics={"mass": 1}).fingerprint == task_from("Hopper").fingerprint


def test_a_factor_with_nothing_to_multiply_gets_a_warning():
    assert task_from("Swimmer", physics={"damping": 2, "mass": 2}).warnings == (
        "Swimmer-v4 has no damping, so that factor changes nothing.",
    )


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("CartPole", "CartPole-v1 is not a MuJoCo environment"),
        (f"{HERE}:SharesItsModel-v0", "share one MuJoCo model"),
        (f"{HERE}:Reloads-v0", "loads its model again"),
        (f"{HERE}:SetsGravity-v0", "sets its model's gravity anew"),
    ],
)
def test_factors_that_could_not_hold_are_refused(env, message):
    with pytest.raises(InputError, match=message):
        task_from(env, physics={"gravity": 0.5}).make().reset(seed=0)


def test_an_environment_may_set_what_no_factor_changes_and_a_later_change_is_caught():
    env: gym.Env = task_from(f"{HERE}:SetsGravity-v0", physics={"mass": 2}).make()
    env.reset(seed=0)
    env.unwrapped.model.body_mass[1] = 1
    with pytest.raises(BadInterface, match="mass anew"):
        env.step(np.zeros(3))

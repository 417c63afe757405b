"""The example that needs Meta-World. docs/how-to/continual-world.md says how to run these in its environment."""

import pickle
from importlib.util import find_spec

import numpy as np
import pytest

from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.protocol import Loading
from pmt_ray.policies.sources import load_player
from pmt_ray.study.file import read_study
from tests.conftest import ROOT, pmt_here

STUDY = ROOT / "studies/continual_world.yaml"
HAS_META_WORLD = find_spec("metaworld") is not None


@pytest.mark.skipif(HAS_META_WORLD, reason="Meta-World is installed")
def test_without_meta_world_the_message_names_the_make_target():
    refused = pmt_here("plan", STUDY)
    assert (refused.returncode, "`make continual-world`" in refused.stderr) == (2, True)
    assert "\ncontinual-world:" in (ROOT / "Makefile").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not HAS_META_WORLD, reason="needs the environment of: make install-continual-world")
@pytest.mark.filterwarnings("ignore:Constant")
@pytest.mark.parametrize("name", read_study(STUDY)["tasks"])
def test_an_episode_equals_that_of_meta_worlds_own_task_and_expert(name):
    from metaworld.policies import ENV_POLICY_MAP
    from metaworld.types import Task

    player = load_player("python:continual_world:Expert", resolve_task(name, {}, STUDY.parent), Loading(STUDY.parent))
    assert player.warnings == ()
    ours, their_name = player.task.make(), f"{name.partition(':')[2]}-v3"
    first, seen = ours.reset(seed=0)[0], ours.reset()[0]
    assert not np.array_equal(first, seen)

    theirs, expert = type(ours.unwrapped)(), ENV_POLICY_MAP[their_name]()
    layout = {"env_cls": type(theirs), "rand_vec": ours.unwrapped._last_rand_vec, "partially_observable": False}
    theirs.set_task(Task(their_name, pickle.dumps(layout)))
    their_view = theirs.reset()[0]
    for step in range(1, 201):
        np.testing.assert_array_equal(seen, their_view)
        seen, reward, terminated, truncated, info = ours.step(player.policy.act([seen], [step], [None], [{}])[0])
        their_view, their_reward, _, _, their_info = theirs.step(expert.get_action(their_view).clip(-1, 1))
        assert (reward, info["success"]) == (their_reward, their_info["success"])
        assert (terminated, truncated) == (False, step == 200)
    np.testing.assert_array_equal(ours.reset(seed=0)[0], first)

import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.returns import PUBLISHED, allowed_distance
from pmt_ray import InputError
from pmt_ray.rollout.evaluation import evaluate
from tests.conftest import ROOT, agent_for, first_is_quick
from tests.twins import sb3_agent


@pytest.mark.parametrize(("algorithm", "env"), first_is_quick(PUBLISHED))
def test_actions_equal_those_of_sb3_with_its_own_wrappers(zoo_dir, algorithm, env):
    agent = agent_for(f"zoo:{algorithm}", env, zoo_dir)
    model, theirs = sb3_agent(zoo_dir, algorithm, agent.trained_on, agent.task.make())
    ours = agent.task.make()
    theirs.seed(0)
    their_view, our_view = theirs.reset(), ours.reset(seed=0)[0]
    for step in range(60):
        actions = model.predict(their_view, deterministic=True)[0]
        np.testing.assert_allclose(agent.policy.act([our_view], [step], []), actions, atol=1e-4)
        their_view, _, done, _ = theirs.step(actions)
        our_view = ours.step(actions[0])[0]
        if done[0]:
            break


@pytest.mark.parametrize(("algorithm", "env"), PUBLISHED)
@pytest.mark.slow
def test_reaches_its_published_return(zoo_dir, algorithm, env):
    evaluation = evaluate(agent_for(f"zoo:{algorithm}", env, zoo_dir), episodes=16)
    published = PUBLISHED[algorithm, env]
    assert evaluation.mean_return == pytest.approx(published[0], abs=allowed_distance(published, evaluation))


def test_v3_agents_run_on_v4_quietly_and_on_v5_with_a_warning(zoo_dir):
    agent = agent_for("zoo:trpo", "Walker2d", zoo_dir)
    assert (agent.trained_on, agent.task.spec.id, agent.warnings) == ("Walker2d-v3", "Walker2d-v4", ())
    (warning,) = agent_for("zoo:trpo", "Walker2d-v5", zoo_dir).warnings
    assert "trained on Walker2d-v3 and runs here on Walker2d-v5" in warning


@pytest.mark.parametrize(
    ("source", "env", "kwargs", "message"),
    [
        ("zoo:sac", "Ant", {}, "no sac agent for Ant.*Use zoo:ppo"),
        ("zoo:trpo", "Ant-v5", {}, "does not fit Ant-v5.*Run it on Ant-v4"),
        ("zoo:trpo", "Ant", {"use_contact_forces": True}, "takes 27 observations"),
    ],
)
def test_missing_and_unfitting_agents(zoo_dir, source, env, kwargs, message):
    with pytest.raises(InputError, match=message):
        agent_for(source, env, zoo_dir, **kwargs)


def test_a_run_folder_is_a_policy_too(zoo_dir):
    by_path = agent_for(f"sb3:{zoo_dir}/ppo/Ant-v3_1", "Ant")
    assert (by_path.fingerprint, by_path.warnings) == (agent_for("zoo:ppo", "Ant", zoo_dir).fingerprint, ())


@pytest.mark.slow
def test_loading_imports_neither_sb3_nor_the_zoo(zoo_dir):
    program = (
        "import sys; from tests.conftest import agent_for; agent_for('zoo:ppo', 'Ant');"
        "print({'gym', 'rl_zoo3', 'stable_baselines3'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "set()\n"


class TestAlteredFolder:
    @pytest.fixture
    def folder(self, zoo_dir, tmp_path):
        copy = shutil.copytree(
            zoo_dir / "trpo/Hopper-v3_1", tmp_path / "trpo/Hopper-v3_1", copy_function=shutil.copyfile
        )
        for path in (copy, copy / "Hopper-v3"):
            path.chmod(0o755)
        return copy

    def refused(self, folder, message):
        with pytest.raises(InputError, match=message):
            agent_for("zoo:trpo", "Hopper", folder.parent.parent)

    def test_missing_statistics(self, folder):
        (folder / "Hopper-v3/vecnormalize.pkl").unlink()
        self.refused(folder, r"normalize: true.*vecnormalize\.pkl is missing")

    def test_truncated_zip(self, folder):
        model = folder / "Hopper-v3.zip"
        model.write_bytes(model.read_bytes()[:5000])
        self.refused(folder, r"Hopper-v3\.zip cannot be read")

    def test_empty_config(self, folder):
        (folder / "Hopper-v3/config.yml").write_text("")
        self.refused(folder, r"config\.yml is empty")

    def test_unknown_wrapper(self, folder):
        (folder / "Hopper-v3/config.yml").write_text("env_wrapper: my.Wrapper")
        self.refused(folder, r"env_wrapper to \['my\.Wrapper'\].*trust: true")

    def test_files_run_no_code(self, folder):
        marker = folder / "ran"

        class MakesAFile:
            def __reduce__(self):
                return open, (str(marker), "w")

        (folder / "Hopper-v3/vecnormalize.pkl").write_bytes(pickle.dumps(MakesAFile()))
        self.refused(folder, "would run .*open")
        (folder / "Hopper-v3/config.yml").write_text(f"!!python/object/apply:builtins.open ['{marker}', w]")
        self.refused(folder, r"config\.yml is refused")
        assert not marker.exists()

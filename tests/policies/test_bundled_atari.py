import numpy as np
import pytest
import torch
from scipy import stats

from pmt_ray import InputError
from pmt_ray.envs.atari_ids import PAPER_GAMES
from pmt_ray.hashing import seed_sequence
from pmt_ray.policies.ram_actor import RamActor
from pmt_ray.rollout.lanes import Shard
from scripts import train_atari
from tests.conftest import agent_for


def rewards_of(agent, lanes, steps):
    shard = Shard(agent, "game")
    return shard.advance(shard.reset([seed_sequence(0, lane) for lane in range(lanes)]), steps).rewards


def earnings(game, lanes, steps):
    return (rewards_of(agent_for(source, game), lanes, steps).sum(axis=1) for source in ("bundled", "random"))


@pytest.mark.parametrize("game", [game for game in PAPER_GAMES if game != "BeamRider"])
@pytest.mark.slow
def test_bundled_earns_more_than_random_in_every_visit(game):
    trained, chance = earnings(game, 3, 600)
    assert trained.min() > chance.max()


@pytest.mark.slow
def test_in_beam_rider_where_random_fire_hits_too_it_earns_more_on_average():
    trained, chance = earnings("BeamRider", 8, 1000)
    assert trained.mean() - chance.mean() > 2 * np.hypot(stats.sem(trained), stats.sem(chance))


def test_it_samples_unless_told_to_be_greedy():
    sampled, greedy = (agent_for("bundled", "Enduro", actions=actions) for actions in (None, "greedy"))
    assert (sampled.actions, greedy.actions, sampled.warnings) == ("sampled", "greedy", ())
    assert sampled.fingerprint != greedy.fingerprint
    seen, rngs = [sampled.task.make().reset(seed=0)[0]] * 200, [np.random.default_rng(0)] * 200
    assert [len(set(agent.policy.act(seen, [0] * 200, rngs))) > 1 for agent in (sampled, greedy)] == [True, False]


def test_any_id_of_a_game_has_its_agent_and_stickiness_gets_a_warning():
    agent = agent_for("bundled", "ALE/Enduro-v5")
    assert agent.policy.fingerprint == agent_for("bundled", "Enduro").policy.fingerprint
    assert agent.warnings == ("bundled was trained without sticky actions, so it may do worse with sticky 0.25.",)


@pytest.mark.parametrize(
    ("env", "kwargs", "message"),
    [
        ("Tetris", {}, "no agent for ALE/Tetris-v5, only for .*Qbert"),
        ("Enduro", {"obs_type": "ram"}, "Remove obs_type"),
        ("Enduro", {"full_action_space": True}, r"cannot act in Discrete\(18\)"),
    ],
)
def test_a_game_that_it_cannot_play_is_refused(env, kwargs, message):
    with pytest.raises(InputError, match=message):
        agent_for("bundled", env, **kwargs)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A model whose brief training was broken off after one stage of three, and the stages that it stored."""
    folder = tmp_path_factory.mktemp("training")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"ENVIRONMENTS": 2, "ROLLOUT": 256, "STAGE": 512}.items():
            patch.setattr(train_atari, name, value)
        patch.setitem(train_atari.STAGES, "Qbert", (2, 1))
        train_atari.train("Qbert", folder)
        first = (folder / "1.zip").read_bytes()
        patch.setitem(train_atari.STAGES, "Qbert", (2, 3))
        model = train_atari.train("Qbert", folder)
    assert (folder / "1.zip").read_bytes() == first
    return model, sorted(path.name for path in folder.glob("*.zip"))


@pytest.mark.slow
def test_training_goes_on_from_its_checkpoint(trained):
    model, stored = trained
    assert (model.num_timesteps, stored) == (3 * 512, ["1.zip", "2.zip", "3.zip"])
    assert model.get_vec_normalize_env().obs_rms.count > 3 * 512
    assert model.policy.optimizer.param_groups[0]["lr"] == train_atari.LAST_RATE


@pytest.mark.slow
def test_training_learns_from_the_inputs_that_it_acted_on(trained):
    stored = trained[0].rollout_buffer.observations
    assert (stored != stored.round()).mean() > 0.5


class Draw:
    def __init__(self, value):
        self.random = lambda: value


@pytest.mark.slow
def test_the_exported_actor_acts_as_sb3_does(trained):
    model, rng = trained[0], np.random.default_rng(0)
    env = agent_for("random", "Qbert").task.showing_ram().make()
    env.reset(seed=5)
    # Those of a game, and wild ones that the statistics clip.
    seen = [env.step(action)[0] for action in rng.integers(6, size=60)]
    seen += list(rng.integers(env.observation_space.low, env.observation_space.high, (60, 256)).astype(np.float32))
    inputs = model.get_vec_normalize_env().normalize_obs(np.array(seen))
    with torch.no_grad():
        chances = model.policy.get_distribution(torch.tensor(inputs)).distribution.probs.double().numpy()

    mlp = train_atari.actor_of(model)
    greedy = RamActor(mlp, is_sampled=False).act(seen, [], [])
    assert greedy.tolist() == model.predict(inputs, deterministic=True)[0].tolist()
    assert len(set(greedy)) > 1
    # An action takes the draws between two of SB3's cumulative chances, to five decimals.
    sampler, edges = RamActor(mlp, is_sampled=True), chances.cumsum(axis=1)
    for action in range(6):
        for draws in (edges[:, action] - chances[:, action] + 1e-5, edges[:, action] - 1e-5):
            assert set(sampler.act(seen, [], list(map(Draw, draws)))) == {action}

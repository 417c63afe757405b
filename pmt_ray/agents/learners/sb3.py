"""`sb3:NAME`: an algorithm of Stable-Baselines3 or sb3-contrib, which learns just as one call of `learn` would."""

import copy
import io
import math
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import cloudpickle
import gymnasium as gym
import sb3_contrib
import stable_baselines3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from pmt_ray.agents.learners.protocol import Diverged, Frozen, Horizons, horizon_of, tells_of_divergence
from pmt_ray.agents.learners.sb3_settings import arguments_of
from pmt_ray.envs.tasks import Task
from pmt_ray.live import Live
from pmt_ray.policies.protocol import Loading, Player
from pmt_ray.policies.sb3_files import Statistics, statistics_in
from pmt_ray.policies.sb3_live import POLICY_SETTINGS, player_of_model
from pmt_ray.values import checked, whole

_CLASSES = {name.lower(): getattr(home, name) for home in (stable_baselines3, sb3_contrib) for name in home.__all__}
_OF_THE_POLICY = ("policy", *POLICY_SETTINGS)


@dataclass(frozen=True)
class Sb3Algorithm:
    name: str

    def source_of(self, folder: str) -> str:
        return f"sb3:{folder}/model.zip"

    def count_envs(self, settings: Mapping[str, Any]) -> int:
        return checked("n_envs", whole(1, 1024), settings.get("n_envs", 1))

    def make(self, envs: Sequence[gym.Env], steps: int, seed: int, settings: Mapping[str, Any]) -> "Sb3Learner":
        algorithm = _CLASSES[self.name]
        arguments = arguments_of(algorithm, settings, envs[0], steps, seed)
        if not isinstance(normalizes := settings.get("normalize", False), bool):
            raise ValueError("normalize: give true or false.")
        vector = DummyVecEnv([partial(envs.__getitem__, place) for place in range(len(envs))])
        model = algorithm(env=VecNormalize(vector) if normalizes else vector, **arguments)
        model.set_logger(Logger(None, []))
        if normalizes:
            model.get_vec_normalize_env().gamma = getattr(model, "gamma", 0.99)
        return Sb3Learner(model, vector, steps)


class _Pause(Exception):
    pass


class Sb3Learner:
    def __init__(self, model: Any, vector: DummyVecEnv, steps: int):
        self.model, self._vector, self._steps = model, vector, steps
        self.horizons = Horizons(
            horizon_of(getattr(model, "gamma", math.nan)),
            model.n_steps if isinstance(model, OnPolicyAlgorithm) else math.nan,
            min(model.buffer_size, steps) / model.n_envs if hasattr(model, "buffer_size") else math.nan,
        )

    def train(self, should_pause: Callable[[], bool]) -> None:
        """Run SB3's own `learn`, and break out of it between two rounds if `should_pause()` holds.

        The model is patched for that. SB3's callbacks can stop it only within a round, and a second `learn` would start
        its schedules and its noise again.
        """
        model = self.model
        name = "collect_rollouts" if hasattr(model, "collect_rollouts") else "_do_one_update"  # ARS has the second.
        begin_round = getattr(model, name)

        def unless_pausing(*arguments: Any, **options: Any) -> Any:
            if should_pause():
                raise _Pause
            return begin_round(*arguments, **options)

        with ExitStack() as stack, suppress(_Pause):
            stack.enter_context(patch.object(model, name, unless_pausing))
            if model.num_timesteps:
                set_up = self._steps, model._init_callback(None)
                stack.enter_context(patch.object(model, "_setup_learn", lambda *_, **__: set_up))
            try:
                model.learn(self._steps, log_interval=None)
            except (ValueError, RuntimeError) as error:
                if tells_of_divergence(error):
                    raise Diverged from error
                raise

    def frozen(self) -> Frozen:
        if not all(weights.isfinite().all() for weights in self.model.policy.parameters()):
            raise Diverged
        shell = object.__new__(type(self.model))
        vars(shell).update({key: value for key, value in vars(self.model).items() if key in _OF_THE_POLICY})
        normaliser = self.model.get_vec_normalize_env()
        statistics = copy.deepcopy(statistics_in(normaliser, vars)) if normaliser else {}
        return partial(_player, _saved(shell), statistics)

    def files(self) -> dict[str, bytes]:
        # Without our reservoir's class, so that SB3 alone can load it.
        self.model.save(file := io.BytesIO(), exclude=["replay_buffer_class", "replay_buffer_kwargs"])
        normaliser = self.model.get_vec_normalize_env()
        return {"model.zip": file.getvalue()} | ({"vecnormalize.pkl": pickle.dumps(normaliser)} if normaliser else {})

    def __getstate__(self) -> dict[str, Any]:
        bare, normaliser = copy.copy(self.model), self.model.get_vec_normalize_env()
        bare.env = None
        return vars(self) | {"model": _saved(bare), "returns": normaliser and normaliser.returns}

    def __setstate__(self, state: dict[str, Any]) -> None:
        returns = state.pop("returns")
        vars(self).update(state, model=(model := _loaded(state["model"])))
        if normaliser := model.get_vec_normalize_env():
            normaliser.set_venv(self._vector)
            normaliser.returns = returns
        model.env = model._wrap_env(normaliser or self._vector)
        if isinstance(getattr(model, "replay_buffer", None), stable_baselines3.HerReplayBuffer):
            model.replay_buffer.set_env(model.env)


def _player(shell: bytes, statistics: Mapping[str | None, Statistics], task: Task, loading: Loading) -> Player:
    model = _loaded(shell)
    return player_of_model(Live.of(type(model).__name__, model), statistics, 1, (), task, loading)


def _saved(model: Any) -> bytes:
    """The model as bytes. Tensors that share memory still do once it is loaded, which a plain pickle would lose."""
    torch.save(model, file := io.BytesIO(), pickle_module=cloudpickle, pickle_protocol=pickle.HIGHEST_PROTOCOL)
    return file.getvalue()


def _loaded(content: bytes) -> Any:
    return torch.load(io.BytesIO(content), weights_only=False)

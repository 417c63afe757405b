"""A `Task`, which is the recipe for an exact Gymnasium environment, and resolving a user's id to one.

A task's *fingerprint* is a hash of what decides its rewards. Stored rollouts are reused only under the same one.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pmt_ray.envs.atari import AtariGame, WithAleInfo
from pmt_ray.envs.atari_ids import FRAMES_IN_A_STEP, game_of, ram_and_changes, stacked_frames, suits_the_zoo
from pmt_ray.envs.constants import Constants, constants_of
from pmt_ray.envs.data_files import FileUse, files_of_import, named_files, named_in, recording_files
from pmt_ray.envs.lookup import find_spec, make_env
from pmt_ray.envs.modules import noting_imports, with_its_own_ids
from pmt_ray.envs.provenance import code_fingerprint, layers_of
from pmt_ray.envs.scoring import Scored, Wrap
from pmt_ray.envs.shown_task import ShownTask, with_one_hot
from pmt_ray.envs.variant import Variant, Wrapped
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest

_STICKY = "repeat_action_probability"

# Raise this with any change to what `AtariGame`, `Scored` or `ShownTask` give, so that older rollouts are not reused.
_WRAPPERS_REVISION = 1


@dataclass(frozen=True)
class Task:
    # The spec travels to workers, so an environment that was registered only on the driver works there too.
    spec: EnvSpec
    kwargs: dict[str, Any]
    observation_space: gym.Space
    action_space: gym.Space
    time_limit: int | None
    bare_fingerprint: str  # a hash of the environment's id, settings, code and variant
    reward_scale: float = 1.0
    # These two are None except for Atari.
    reward: str | None = None
    sticky: float | None = None
    # A policy's own wrappers, which take the place of the zoo's Atari preprocessing.
    wrap: Wrap | None = None
    # Under the zoo's preprocessing: whether the policy sees the console's RAM in place of frames.
    shows_ram: bool = False
    # Under `observe_task`: its place among the tasks, and their number.
    shown: tuple[int, int] | None = None
    # What it reads besides its source. These are not in the fingerprint. kinds/mixing/vetting.py compares them.
    constants: Constants = field(default_factory=dict)
    files: FileUse = field(default_factory=FileUse)
    # For a live task, whose spec has only an id.
    maker: Callable[[], gym.Env] | None = None
    warnings: tuple[str, ...] = ()
    # It is applied before `shown`, `wrap` and `reward_scale`, and is part of `bare_fingerprint`.
    variant: Variant = field(default_factory=Variant)

    @property
    def game(self) -> str | None:
        return game_of(self.spec)

    @property
    def has_zoo_preprocessing(self) -> bool:
        return self.game is not None and self.wrap is None and suits_the_zoo(self.kwargs)

    @property
    def fingerprint(self) -> str:
        """`bare_fingerprint`, with the settings of the layers that `make` adds.

        It leaves out `wrap`, which is part of its policy's fingerprint, and `shows_ram`, which follows from the policy.
        """
        if self.game is None and self.reward_scale == 1 and not self.shown:
            return self.bare_fingerprint
        scoring = self.reward_scale, self.reward, self.sticky
        return digest(self.bare_fingerprint, _WRAPPERS_REVISION, *scoring, *self.shown or ())

    def make(self) -> gym.Env:
        """A new instance of the environment, with all of its layers."""
        is_clipped, variant = self.reward == "clipped", self.variant
        if self.has_zoo_preprocessing and not variant.has_layers:
            return self._showing(self._preprocessed(is_clipped, self.reward_scale))
        if self.has_zoo_preprocessing:
            env: gym.Env = WithAleInfo(self._preprocessed(is_clipped, 1.0))
        elif self.maker:
            # Its maker may have changed anything in it, and a wrapper keeps it off the paths that bypass its `step`.
            env = gym.Wrapper(self.maker())
        else:
            env = make_env(self.spec, self.kwargs | ({_STICKY: self.sticky} if self.game else {}))
            env = Scored(env, None, True, 1.0) if is_clipped and variant.wrappers else env
        # Clipping on top of a variant would undo a wrapper of rewards, or change a signal.
        is_clipped &= not variant.has_layers
        env, is_plain = self._showing(variant.of(env)), not (self.wrap or is_clipped or self.reward_scale != 1)
        return env if is_plain else Scored(env, self.wrap, is_clipped, self.reward_scale)

    def _preprocessed(self, is_clipped: bool, scale: float) -> AtariGame:
        return self._game_class()(
            make_env(self.spec, self.kwargs | {_STICKY: 0.0}), self.sticky or 0, is_clipped, scale
        )

    def _showing(self, env: gym.Env) -> gym.Env:
        return ShownTask(env, *self.shown) if self.shown else env

    def _game_class(self) -> type[AtariGame]:
        # numba and OpenCV are slow to import.
        if self.shows_ram:
            from pmt_ray.envs.atari_ram import RamAtari

            return RamAtari
        from pmt_ray.envs.atari_frames import PixelAtari

        return PixelAtari

    def showing_ram(self) -> "Task":
        if self.variant.wrappers:
            raise InputError(
                f"bundled reads the RAM of {self.game}, and the task's wrappers are made for its frames. Remove "
                "wrappers, or choose a policy that sees frames, such as zoo:ppo."
            )
        return replace(self, shows_ram=True, observation_space=ram_and_changes())

    def shown_as(self, place: int, count: int) -> "Task":
        """The task with a one-hot in its observations, which says that it is at `place` among `count` tasks."""
        return replace(self, shown=(place, count), observation_space=with_one_hot(self.observation_space, count))

    def wrapped_by(self, wrap: Wrap) -> "Task":
        """The task under a policy's own wrappers, with the spaces and the time limit that they give it."""
        if self.game and self.variant.wrappers:
            raise InputError(
                f"the policy brings its own preprocessing for {self.game}, and the task has wrappers too. "
                "Move the task's wrappers into the policy's preprocessing."
            )
        task = replace(self, wrap=wrap)
        with task.make() as env:
            if self.variant.wrappers:  # The spec does not know what they did to the limit.
                above = takewhile(lambda layer: not isinstance(layer, Wrapped), layers_of(env))
                limit = least_limit(above, self.time_limit)
            else:
                limit = _time_limit(env) or (None if self.game else self.time_limit)
            return replace(
                task, observation_space=env.observation_space, action_space=env.action_space, time_limit=limit
            )


def resolve_task(
    env_id: str,
    kwargs: Mapping[str, Any],
    folder: Path,
    reward_scale: float = 1.0,
    reward: str | None = None,
    sticky: float | None = None,
) -> Task:
    """The task of an id, which may begin with `MODULE:`. Modules and files are looked for in `folder`.

    The environment is made once, to prove that it works and to learn its spaces.
    """
    module, _, name = env_id.rpartition(":")
    with with_its_own_ids(module) if module else nullcontext():
        used = files_of_import(module, folder)
    spec = find_spec(name)
    used |= files_of_import(spec.entry_point.partition(":")[0] if isinstance(spec.entry_point, str) else "", folder)
    files = named_files(kwargs, folder)
    arguments = {**kwargs, **{key: str(path) for key, path in files.items()}}
    try:
        with noting_imports(folder), recording_files() as when_made:
            env = make_env(spec, arguments)
    except Exception as error:  # An environment's constructor may raise anything.
        cause = str(error).partition(" was raised from the environment creator")[0]
        advice = " Check its kwargs." if kwargs else ""
        raise InputError(f"{spec.id} could not be made: {type(error).__name__}: {cause}.{advice}") from error
    with env:
        time_limit = _time_limit(env)
        settings = {**spec.kwargs, **kwargs, **{key: path.read_bytes() for key, path in files.items()}}
        wrappers = [(wrapper.entry_point, wrapper.kwargs) for wrapper in spec.additional_wrappers]
        fingerprint = digest(spec.id, settings, wrappers, time_limit, code_fingerprint(env, module))
        task = Task(spec, arguments, env.observation_space, env.action_space, time_limit, fingerprint, reward_scale)
        constants = constants_of([spec.entry_point, *map(type, layers_of(env))])
        task = replace(task, constants=constants, files=used | when_made | named_in(spec.kwargs | arguments, folder))
    if task.game is None:
        return task
    # An id that names a version has that version's stickiness. A bare name has the zoo's, which is none.
    usual = kwargs.get(_STICKY, 0.0 if name == task.game else spec.kwargs[_STICKY])
    task = replace(task, reward=reward or "clipped", sticky=float(usual if sticky is None else sticky))
    return _as_the_zoo_sees_it(task) if task.has_zoo_preprocessing else task


def _as_the_zoo_sees_it(task: Task) -> Task:
    if "max_episode_steps" in task.kwargs:
        raise InputError(f"{task.spec.id} counts frames, not steps. Give max_num_frames_per_episode in its kwargs.")
    frames = (task.spec.kwargs | task.kwargs)["max_num_frames_per_episode"]
    return replace(task, observation_space=stacked_frames(), time_limit=frames and frames // FRAMES_IN_A_STEP)


def _time_limit(env: gym.Env) -> int | None:
    return env.spec.max_episode_steps if env.spec else None


def least_limit(layers: Iterable[gym.Env], known: int | None = None) -> int | None:
    """The least of `known` and the time limits among `layers`, or None if there is none."""
    limits = [layer._max_episode_steps for layer in layers if isinstance(layer, gym.wrappers.TimeLimit)]
    return min(filter(None, [known, *limits]), default=None)

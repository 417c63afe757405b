"""From the name of a policy source to a player for one task."""

import sys
from dataclasses import replace
from pathlib import Path

from pmt_ray.envs.atari_ids import FRAMES_IN_A_STEP, PAPER_GAMES
from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.live import Live
from pmt_ray.policies.actor import Actor
from pmt_ray.policies.callables import load_callable_player
from pmt_ray.policies.fit import check_fit, differences
from pmt_ray.policies.mlp import Mlp
from pmt_ray.policies.own import load_own_player
from pmt_ray.policies.pickled import load_pickled_player
from pmt_ray.policies.protocol import Loading, Player
from pmt_ray.policies.ram_actor import RamActor
from pmt_ray.policies.sampling import UniformPolicy
from pmt_ray.policies.sb3 import load_sb3_player
from pmt_ray.policies.sb3_folders import find_files
from pmt_ray.policies.zoo import zoo_files
from pmt_ray.policy_names import parse_source

BUNDLED_DIR = Path(__file__).parent / "bundled"


def load_player(source: str, task: Task, loading: Loading | None = None) -> Player:
    """The policy that `source` names, checked against `task`."""
    player = _load(source, task, loading or Loading())
    player = replace(player, warnings=(*task.warnings, *player.warnings))
    skip = player.task.kwargs.get("frameskip", 1)
    if player.task.has_zoo_preprocessing and skip not in (1, FRAMES_IN_A_STEP):
        warning = f"{task.spec.id} takes four frames a step under the zoo's preprocessing. Its frameskip is ignored."
        return replace(player, warnings=(*player.warnings, warning))
    return player


def _load(text: str, task: Task, loading: Loading) -> Player:
    if isinstance(text, Live):
        return _load_live(text, task, loading)
    source = parse_source(text)
    name, path = str(source), loading.folder / Path(source.path).expanduser()
    if source.kind == "random":
        return Player(task, UniformPolicy(task.action_space), name)
    if task.shown and source.kind in ("bundled", "zoo"):
        raise InputError(f"{name} was not trained with a one-hot of its task. Remove observe_task.")
    if source.kind == "bundled":
        return _load_bundled(task, loading)
    if source.kind == "zoo":
        return load_sb3_player(name, zoo_files(source.names[0], task, loading.zoo_dir), task, loading)
    if source.kind == "sb3":
        return load_sb3_player(name, find_files(path), task, loading)
    if source.kind == "pickle":
        return load_pickled_player(name, path, task, loading)
    if source.kind == "onnx":
        from pmt_ray.policies.onnx import load_onnx_player  # The onnx package is slow to import.

        return load_onnx_player(name, path, task, loading)
    if source.kind == "rllib":
        from pmt_ray.policies.rllib import load_rllib_player  # RLlib takes seconds to import.

        return load_rllib_player(name, path, task, loading)
    module, factory = source.names
    return load_own_player(name, module, factory, path if source.path else None, task, loading)


def _load_live(source: Live, task: Task, loading: Loading) -> Player:
    if "stable_baselines3" in sys.modules:  # Otherwise it is no model, and torch need not load.
        from pmt_ray.policies.sb3_live import is_sb3, load_live_sb3_player

        if is_sb3(source.given):
            return load_live_sb3_player(source, task, loading)
    return load_callable_player(source, task, loading)


def _load_bundled(task: Task, loading: Loading) -> Player:
    if task.game in PAPER_GAMES:
        return _bundled_for_game(task, loading.actions or "sampled")
    if task.spec.name not in PAPER_TASKS:
        raise InputError(
            f"bundled has no agent for {task.spec.id}, only for {', '.join(PAPER_TASKS + PAPER_GAMES)}. "
            "Set policy to random, zoo:ALGO, or your own: sb3:PATH, rllib:PATH, onnx:PATH or python:MODULE:FACTORY."
        )
    if loading.actions == "sampled":
        raise InputError("bundled acts only greedily on MuJoCo. Remove actions: sampled, or use zoo:trpo.")
    env_id = f"{task.spec.name}-v4"
    actor = Actor(Mlp.load(BUNDLED_DIR / f"{env_id}.safetensors"))
    check_fit(actor, "bundled", env_id, task)
    return Player(task, actor, "bundled", env_id, differences("bundled", env_id, {}, task), "greedy")


def _bundled_for_game(task: Task, actions: str) -> Player:
    if not task.has_zoo_preprocessing:
        raise InputError(
            f"bundled plays {task.game} by the zoo's rules, and reads the console's RAM by itself. "
            "Remove obs_type, continuous and sound_obs from the task's kwargs."
        )
    task, env_id = task.showing_ram(), f"{task.game}NoFrameskip-v4"
    mlp = Mlp.load(BUNDLED_DIR / f"{task.game}.safetensors")
    check_fit(Actor(mlp), "bundled", env_id, task)
    actor = RamActor(mlp, is_sampled=actions == "sampled")
    return Player(task, actor, "bundled", env_id, differences("bundled", env_id, {}, task), actions)

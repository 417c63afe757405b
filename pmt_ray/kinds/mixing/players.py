"""From a cell's tasks and policies, as they are written, to its players."""

from dataclasses import replace
from pathlib import Path

from pmt_ray.envs.families import task_of
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.policies.protocol import Loading, Player
from pmt_ray.policies.sources import load_player
from pmt_ray.silence import named_if_slow


class PlayerLoader:
    """Makes each task and reads each policy once, however many cells use them."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._tasks: dict[str, Task] = {}
        self._players: dict[tuple[str, str, Loading], Player] = {}

    def load(self, place: int, cell: MixingCell) -> Player:
        entry, shown = cell.tasks[place], (place, len(cell.tasks)) if cell.observe_task else None
        later, source = cell.later_settings("rollouts"), entry.policy or cell.policy
        key = digest(entry.model_dump(exclude={"name", "policy"}), cell.reward, cell.sticky, later, shown)
        zoo_dir = self._folder / cell.zoo_dir.expanduser() if cell.zoo_dir else None
        loading = Loading(self._folder, zoo_dir, cell.actions, cell.device, cell.trust)
        try:
            if key not in self._tasks:
                with named_if_slow(f"Making the task {entry.env}"):
                    task = task_of(entry, cell, self._folder)
                self._tasks[key] = task.shown_as(*shown) if shown else task
        except InputError as error:
            raise InputError(f"tasks: {error}") from error
        try:
            if (key, source, loading) not in self._players:
                with named_if_slow(f"Loading the policy {source} for the task {entry.env}"):
                    self._players[key, source, loading] = load_player(source, self._tasks[key], loading)
        except InputError as error:
            raise InputError(f"policy: {error}") from error
        player = self._players[key, source, loading]
        return replace(player, later_settings=later) if later else player

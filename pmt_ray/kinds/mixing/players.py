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
from pmt_ray.policy_names import Named, source_of
from pmt_ray.silence import named_if_slow


class PlayerLoader:
    """Makes each task and reads each policy once, however many cells use them."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._tasks: dict[str, Task] = {}
        self._players: dict[tuple[str, str, Loading], Player] = {}

    def load(self, place: int, cell: MixingCell) -> Player:
        entry, shown = cell.tasks[place], (place, len(cell.tasks)) if cell.observe_task else None
        later = tuple((name, value) for name, value in cell.later_settings() if name in cell.player_keys())
        source = source_of(policy := entry.policy or cell.policy)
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
                with named_if_slow(f"Loading the policy {policy} for the task {entry.env}"):
                    self._players[key, source, loading] = load_player(source, self._tasks[key], loading)
        except InputError as error:
            raise InputError(f"policy: {policy}: {error}" if policy != source else f"policy: {error}") from error
        player = self._players[key, source, loading]
        player = _under_name(player, policy) if isinstance(policy, Named) else player
        return replace(player, later_settings=later) if later else player


def _under_name(player: Player, name: Named) -> Player:
    """A loader knows only the source, and begins its warnings with that."""
    source = f"{player.source} "
    warnings = (text.replace(source, f"{name} ", 1) if text.startswith(source) else text for text in player.warnings)
    return replace(player, source=name, warnings=tuple(warnings))

"""Finding the files of an SB3 agent: beside a zip, in a run folder of the zoo, or in a copy of a Hub repository."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pmt_ray.errors import InputError
from pmt_ray.policies.sb3_files import read_settings

ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"


@dataclass(frozen=True)
class AgentFiles:
    model: Path
    notes: Path  # the folder that has config.yml and the statistics, if there are any
    trained_on: str | None

    def settings(self, name: str) -> dict[str, Any]:
        """The content of NAME.yml among the notes, which is empty if there is no such file."""
        path = self.notes / f"{name}.yml"
        if not path.exists():
            return {}
        if not (settings := read_settings(path)) and name == "config":
            raise InputError(f"{path} is empty, so the agent's wrappers are not known. Fetch it again, or delete it.")
        return settings

    def wrappers(self) -> list[Any]:
        listed = self.settings("config").get("env_wrapper") or []
        return listed if isinstance(listed, list) else [listed]

    def stack(self) -> int:
        """The number of frames that were stacked in training."""
        return self.settings("config").get("frame_stack") or 1

    def has_zoo_preprocessing(self) -> bool:
        return (self.wrappers(), self.stack()) == ([ATARI_WRAPPER], 4)

    def trained_kwargs(self) -> dict[str, Any]:
        named = [self.settings(name).get("env_kwargs") or {} for name in ("config", "args")]
        return named[0] | named[1] | self.settings("env_kwargs")


def find_files(path: Path) -> AgentFiles:
    """The files of the agent at `path`, which is a zip, with or without its extension, or a folder."""
    if not path.is_dir():
        model = path if path.exists() else path.with_name(f"{path.name}.zip")
        if not model.exists():
            raise InputError(f"{path} does not exist. Give the path of an SB3 zip, or of a run folder of the zoo.")
        return _beside(model)
    zips = sorted(path.glob("*.zip"))
    final = [model for model in zips if (path / model.stem).is_dir()] or [m for m in zips if m.stem == "best_model"]
    if len(chosen := final or zips) != 1:
        found = ", ".join(model.name for model in zips[:4]) or "no zip"
        raise InputError(f"{path} holds {found}{', ...' * (len(zips) > 4)}. Give the path of one SB3 zip.")
    return _beside(chosen[0])


def _beside(model: Path) -> AgentFiles:
    # The zoo keeps its notes in a folder that is named after the environment.
    folders = [config.parent for config in sorted(model.parent.glob("*/config.yml"))]
    own = [folder for folder in folders if folder.name == model.stem]
    of_run = [folder for folder in folders if model.parent.name.startswith(f"{folder.name}_")]
    if notes := next(iter(own or of_run), None):
        return AgentFiles(model, notes, notes.name)
    on_hub = re.fullmatch(r"[a-z0-9_]+-(\w+-v\d+)", model.stem) if (model.parent / "config.yml").exists() else None
    return AgentFiles(model, model.parent, on_hub[1] if on_hub else None)

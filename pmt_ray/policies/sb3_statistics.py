"""Which VecNormalize file belongs to an SB3 zip. The zip does not say, and the wrong one ruins an agent silently."""

import re
from pathlib import Path

from pmt_ray.errors import InputError
from pmt_ray.policies.sb3_files import SavedModel
from pmt_ray.policies.sb3_folders import AgentFiles

_NAMES = ("vecnormalize.pkl", "vec_normalize.pkl")


def choose_statistics(source: str, model: SavedModel, files: AgentFiles) -> tuple[Path | None, list[str]]:
    """The file, if there is one, and a warning if that is in doubt."""
    # The names that SB3's CheckpointCallback gives.
    name, is_checkpoint = re.subn(r"_(\d+_steps)\.zip$", r"_vecnormalize_\1.pkl", files.model.name)
    if is_checkpoint and files.model.with_name(name).is_file():
        return files.model.with_name(name), []
    config, usual = files.settings("config"), files.notes / _NAMES[0]
    found = next((files.notes / name for name in _NAMES if (files.notes / name).is_file()), None)
    was_normalised = _was_normalised(model)
    if found is None and config.get("normalize"):
        raise InputError(
            f"this agent was trained with normalize: true, but {usual} is missing. "
            "Without those statistics it would act on the wrong inputs. Copy the agent's whole folder."
        )
    if found is None:
        warning = (
            f"{source} was trained under VecNormalize, and runs here without its statistics. If observations were "
            f"normalised, it acts on the wrong inputs: save them as {usual}."
        )
        return None, [warning] if was_normalised else []
    if was_normalised is False and not config.get("normalize"):
        return None, [f"{source} was not trained under VecNormalize, so {found} is not used."]
    if is_checkpoint:
        return found, [f"{source} has no statistics of its own, so it uses those from the end of training: {found}."]
    if not config and len(list(files.notes.glob("*.zip"))) > 1:
        return found, [f"{source} uses {found}, which may be another zip's. Give each agent a folder of its own."]
    return found, []


def _was_normalised(model: SavedModel) -> bool | None:
    """Once trained, an on-policy model has its raw last observation only under VecNormalize. The others always do."""
    is_known = model.data.get("_last_obs") and "buffer_size" not in model.data
    return bool(model.data.get("_last_original_obs")) if is_known else None

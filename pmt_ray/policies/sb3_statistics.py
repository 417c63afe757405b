"""Choosing an SB3 agent's VecNormalize file. The zip does not name it, and a wrong one ruins the agent."""

import re
from contextlib import suppress
from pathlib import Path

from pmt_ray.errors import InputError
from pmt_ray.policies.sb3_files import SavedModel, read_normalisation
from pmt_ray.policies.sb3_folders import AgentFiles

_USUAL = ("vecnormalize.pkl", "vec_normalize.pkl")
# Words of a file's name that say what it holds, and not whose it is.
_KIND = re.compile(r"(vec)?(norm|normali[sz](e|ed|er|ation))|vec|(vec)?env|obs|rms|stats|statistics|model|agent")


def choose_statistics(source: str, model: SavedModel, files: AgentFiles) -> tuple[Path | None, list[str]]:
    """The agent's VecNormalize file, or None, and a warning if the choice is in doubt."""
    # The names that SB3's CheckpointCallback gives.
    name, is_checkpoint = re.subn(r"_(\d+_steps)\.zip$", r"_vecnormalize_\1.pkl", files.model.name)
    if is_checkpoint and files.model.with_name(name).is_file():
        return files.model.with_name(name), []
    config, was_normalised = files.settings("config"), _was_normalised(model)
    saved = sorted({path for folder in (files.model.parent, files.notes) for path in _saved_statistics(folder)})
    own = [path for path in saved if _is_named_after(path, files.model)]
    usual = [files.notes / name for name in _USUAL if (files.notes / name).is_file()]
    found = next(iter(own if len(own) == 1 else usual), None)
    if was_normalised is False and not config.get("normalize"):
        return None, [f"{source} was not trained under VecNormalize, so {found} is not used."] if found else []
    if found is None:
        return None, _without_statistics(source, files, saved, was_normalised)
    if found in own:
        return found, []
    if is_checkpoint:
        return found, [f"{source} has no statistics of its own, so it uses those from the end of training: {found}."]
    if not config and len(list(files.notes.glob("*.zip"))) > 1:
        return found, [f"{source} uses {found}, which may be another zip's. Give each agent a folder of its own."]
    return found, []


def _without_statistics(source: str, files: AgentFiles, saved: list[Path], was_normalised: bool | None) -> list[str]:
    """The warnings for an agent that has no file that is plainly its own. It is refused if it is likely to need one."""
    others = [model for model in files.model.parent.glob("*.zip") if model != files.model]
    relevant = [path for path in saved if read_normalisation(path)]
    unclaimed = [path for path in relevant if not any(_is_named_after(path, model) for model in others)]
    own_name, usual = f"{files.model.stem}_vecnormalize.pkl", files.notes / _USUAL[0]
    if doubtful := relevant if was_normalised else unclaimed:
        raise InputError(
            f"{source} may need the VecNormalize statistics in {' or '.join(map(str, doubtful[:3]))}, but the names "
            f"do not show whose they are. Keep its own as {own_name}, and move any others to another folder."
        )
    if files.settings("config").get("normalize"):
        raise InputError(
            f"this agent was trained with normalize: true, but {usual} is missing. "
            "Without those statistics it would act on the wrong inputs. Copy the agent's whole folder."
        )
    if not (was_normalised or relevant):
        return []
    cause = (
        "was trained under VecNormalize, and runs here without its" if was_normalised else "lies beside another zip's"
    )
    return [
        f"{source} {cause} statistics. If observations were normalised in its training, it acts on the wrong inputs: "
        f"save its own as {files.model.with_name(own_name)}."
    ]


def _saved_statistics(folder: Path) -> list[Path]:
    """The pickles of a VecNormalize in `folder`.

    A pickle begins with the name of its class, so a replay buffer of gigabytes need not be read.
    """
    found = []
    for path in filter(Path.is_file, folder.iterdir()):
        with suppress(PermissionError), path.open("rb") as file:
            if (start := file.read(128)).startswith(b"\x80") and b"VecNormalize" in start:
                found.append(path)
    return found


def _is_named_after(statistics: Path, model: Path) -> bool:
    """Whether the file's name says that it is the model's, as ppo_1_vecnorm.pkl does for ppo_1.zip.

    A name such as stats.pkl, which says only what the file holds, goes with the only zip in its folder.
    """
    if statistics.name in _USUAL:
        return False
    owner, name = _owner(re.sub(r"\.(pkl|pickle|p)$", "", statistics.name)), _owner(model.stem)
    if owner or model.stem in statistics.name:
        return owner == name
    has_usual = any(statistics.with_name(usual).exists() for usual in _USUAL)
    return not has_usual and list(model.parent.glob("*.zip")) == [model]


def _owner(name: str) -> list[str]:
    """The words of a file's name that say whose it is."""
    return [word for word in re.findall(r"[^\W_]+", name.lower()) if not _KIND.fullmatch(word)]


def _was_normalised(model: SavedModel) -> bool | None:
    """Whether the model was trained under VecNormalize, or None if its zip cannot tell.

    A trained on-policy model saves its raw last observation only under VecNormalize. An off-policy one always does.
    """
    is_known = model.data.get("_last_obs") and "buffer_size" not in model.data
    return bool(model.data.get("_last_original_obs")) if is_known else None

"""The files of `zoo:ALGO`: from a folder laid out as rl-zoo3 saves agents, ALGO/ENV_N/ENV.zip, or else from the Hub."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.policies.sb3_folders import AgentFiles
from pmt_ray.policy_names import ALGORITHMS

_USE_A_FOLDER = "Set PMT_ZOO_DIR or the study's zoo_dir to a folder, such as a clone of DLR-RM/rl-trained-agents"


def zoo_files(algorithm: str, task: Task, zoo_dir: Path | None) -> AgentFiles:
    name = f"{task.game}NoFrameskip" if task.game else task.spec.name
    if folder := zoo_dir or os.environ.get("PMT_ZOO_DIR"):
        return _from_folder(algorithm, name, task, Path(folder).expanduser())
    # The zoo's MuJoCo agents are for v3. Other tasks have moved on by a version at most.
    version = 4 if task.game else 3 if name in PAPER_TASKS else task.spec.version or 0
    versions = [version] if task.game or name in PAPER_TASKS or version == 0 else [version, version - 1]
    return _from_hub(algorithm, [f"{name}-v{version}" for version in versions])


def _from_folder(algorithm: str, name: str, task: Task, zoo_dir: Path) -> AgentFiles:
    """The latest run on this very environment, or else on the highest other version of it."""
    if not zoo_dir.is_dir():
        raise InputError(f"{zoo_dir} is not a folder. Correct PMT_ZOO_DIR or the study's zoo_dir.")
    pattern = re.compile(rf"({re.escape(name)}-v(\d+))_(\d+)")
    runs = [match for folder in zoo_dir.glob(f"{algorithm}/*") if (match := pattern.fullmatch(folder.name))]
    if not runs:
        others = [other for other in ALGORITHMS if any(zoo_dir.glob(f"{other}/{name}-v*_*"))]
        advice = f"Use zoo:{' or zoo:'.join(others)} for this task" if others else "Give this task another policy"
        raise InputError(
            f"{zoo_dir} has no {algorithm} agent for {name} (no folder {algorithm}/{name}-v*_N). "
            f"{advice}, or leave it out."
        )
    best = max(runs, key=lambda run: (run[1] == task.spec.id, int(run[2]), int(run[3])))
    folder = zoo_dir / algorithm / best[0]
    if not (config := folder / best[1] / "config.yml").exists():
        raise InputError(f"{config} is missing. Copy the agent's whole folder.")
    return AgentFiles(folder / f"{best[1]}.zip", config.parent, best[1])


def _from_hub(algorithm: str, env_ids: list[str]) -> AgentFiles:
    from huggingface_hub.errors import RepositoryNotFoundError

    cause: Exception | None = None
    for env_id in env_ids:
        try:
            return _download(algorithm, env_id, cache_only=cause is not None)
        except RepositoryNotFoundError:
            continue
        except InputError:
            raise
        except Exception as error:  # Its HTTP library's errors, a full disk, or a proxy's.
            cause = cause or error  # An older version may be in the cache. The Hub's retries are not waited for again.
    repository = f"sb3/{algorithm}-{env_ids[0]}"
    if cause is None:
        raise InputError(
            f"the Hugging Face Hub has no {repository}, or refuses it. {_USE_A_FOLDER}, or choose another policy."
        )
    raise InputError(
        f"{repository} is not in the cache, and could not be fetched from the Hugging Face Hub "
        f"({type(cause).__name__}). {_USE_A_FOLDER}."
    ) from cause


def _download(algorithm: str, env_id: str, cache_only: bool) -> AgentFiles:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, RemoteEntryNotFoundError

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(f"sb3/{algorithm}-{env_id}", name, local_files_only=cache_only))

    notes = fetch("config.yml").parent
    files = AgentFiles(fetch(f"{algorithm}-{env_id}.zip"), notes, env_id)
    if files.settings("config").get("normalize"):
        with suppress(RemoteEntryNotFoundError):  # The loader then says what is missing.
            fetch("vec_normalize.pkl")
    with suppress(EntryNotFoundError):
        fetch("env_kwargs.yml")
    return files

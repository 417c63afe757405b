"""From the name of a policy source to an agent for one task."""

import os
from pathlib import Path

from pmt_ray.envs.tasks import PAPER_TASKS, Task
from pmt_ray.errors import InputError, suggest
from pmt_ray.policies.fit import fit_to_task
from pmt_ray.policies.mlp import MlpPolicy
from pmt_ray.policies.protocol import Agent
from pmt_ray.policies.uniform import UniformPolicy
from pmt_ray.policies.zoo import ALGORITHMS, load_zoo_agent

BUNDLED_DIR = Path(__file__).parent / "bundled"
SOURCES = ("bundled", "random", *(f"zoo:{algorithm}" for algorithm in ALGORITHMS))


def known_source(source: str) -> str:
    """`source` in its usual spelling."""
    if source.lower() not in SOURCES:
        hint = f"Choose from: {', '.join(SOURCES)}." if source.startswith("zoo:") else suggest(source, SOURCES)
        raise InputError(f"{source!r} is not a known policy. {hint}")
    return source.lower()


def load_agent(source: str, task: Task, zoo_dir: Path | None = None) -> Agent:
    source = known_source(source)
    if source == "random":
        return Agent(task, UniformPolicy(task.action_space), source)
    if source == "bundled":
        return _load_bundled(task)
    if zoo_dir is None and (from_environment := os.environ.get("PMT_ZOO_DIR")):
        zoo_dir = Path(from_environment).expanduser()
    return load_zoo_agent(source.removeprefix("zoo:"), task, zoo_dir)


def _load_bundled(task: Task) -> Agent:
    if task.spec.name not in PAPER_TASKS:
        raise InputError(
            f"bundled has no agent for {task.spec.id}, only for {', '.join(PAPER_TASKS)}. "
            "Use the policy random or zoo:ALGO for this task."
        )
    env_id = f"{task.spec.name}-v4"
    return fit_to_task(MlpPolicy.load(BUNDLED_DIR / f"{env_id}.safetensors"), "bundled", env_id, {}, task)

"""Convert the agents that `make bundled-mujoco` trains into the package's safetensors files.

Usage: python scripts/bundle_policies.py LOG_FOLDER
"""

import sys
from importlib.metadata import version
from pathlib import Path

from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.protocol import Loading
from pmt_ray.policies.sources import BUNDLED_DIR, load_player


def main(logs: Path) -> None:
    for name in PAPER_TASKS:
        agent = load_player("zoo:trpo", resolve_task(name, {}, Path.cwd()), Loading(zoo_dir=logs))
        path = BUNDLED_DIR / f"{agent.trained_on}.safetensors"
        agent.policy.mlp.save(path, {"trained_with": f"rl-zoo3 {version('rl_zoo3')}, TRPO"})
        print(f"{path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

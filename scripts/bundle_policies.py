"""Convert the agents that `make bundled` trains into the package's safetensors files.

Usage: python scripts/bundle_policies.py LOG_FOLDER
"""

import sys
from importlib.metadata import version
from pathlib import Path

from pmt_ray.envs.tasks import PAPER_TASKS, resolve_task
from pmt_ray.policies.sources import BUNDLED_DIR
from pmt_ray.policies.zoo import load_zoo_agent


def main(logs: Path) -> None:
    for name in PAPER_TASKS:
        agent = load_zoo_agent("trpo", resolve_task(name, {}, Path.cwd()), logs)
        path = BUNDLED_DIR / f"{agent.trained_on}.safetensors"
        agent.policy.save(path, {"trained_with": f"rl-zoo3 {version('rl_zoo3')}, TRPO"})
        print(f"{path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

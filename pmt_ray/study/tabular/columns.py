"""The names of a tabular run's columns. docs/tabular.md describes them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

ENV_KEYS = ("family", "size", "rooms", "switching", "exponent")
STUDY_KEYS = ("seed", "seeds", "tuning_seeds", "tuning_steps", "scheduler")
MEASURES = ("reward_rate", "regret", "paper_regret")
# Every other column of the results is a hyperparameter.
NOT_HYPERPARAMETERS = (
    *("kind", "cell", "search", "env", "agent", "algorithm", "steps", "repeat", "optimal_rate", "chosen"),
    *("run", "world", "label"),  # which a report adds
    *ENV_KEYS,
    *STUDY_KEYS,
    *MEASURES,
)


def env_name(env: Mapping[str, Any]) -> str:
    """For example "bottleneck 5x5, 4 rooms, cycle"."""
    parts = [f"{env['family']} {env['size']}x{env['size']}"]
    if env["family"] != "spatial":
        parts.append(f"{env['rooms']} room{'s' * (env['rooms'] != 1)}")
        parts.append(env["switching"] if pd.isna(env["exponent"]) else f"exponent {env['exponent']:.10g}")
    return ", ".join(parts)

"""What the policies of a stored run stand for: the sources behind their names, and the training runs of checkpoints."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from pmt_ray.policy_names import parse_name
from pmt_ray.study.stored_run import Run


def named_policies(run: Run) -> dict[str, str]:
    """The source behind each name. The manifest has them, as it keeps the study as it was written."""

    def within(value: Any) -> dict[str, str]:
        if isinstance(value, list):
            return {name: source for item in value for name, source in within(item).items()}
        if not isinstance(value, Mapping):
            return {}
        if value.keys() == {"name", "policy"} and value["name"] is not None:
            return {parse_name(value["name"]): value["policy"]}
        return within([value.get(key) for key in ("policy", "tasks", "include")])

    return within(run.manifest["study"])


def training_runs(cells: pd.DataFrame) -> pd.Series:
    """For each cell whose policy is a checkpoint, a label that the other checkpoints of its training share.

    Those are the ones whose sources differ only in their step. The label has * in place of the step.
    """
    is_checkpoint = cells["policy_source"].str.lower().str.startswith(("sb3:", "rllib:"))
    cells = cells[is_checkpoint & cells["trained_steps"].notna()]
    by_source, by_name = (
        pd.Series(map(_without_step, cells[key], cells["trained_steps"]), cells.index, object)
        for key in ("policy_source", "policy")
    )
    names_agree = by_name.groupby(by_source).transform("nunique") == 1
    name_is_its_own = by_source.groupby(by_name).transform("nunique") == 1
    return by_name.where(names_agree & name_is_its_own, by_source)


def _without_step(policy: str, steps: float) -> str:
    """Of the numbers in a checkpoint's own name, that is the one that equals its steps, or else the last."""
    numbers = list(re.finditer(r"\d+(?=[^/]*/?$)", policy))
    counts = [number for number in numbers if int(number[0]) == steps] or numbers
    return f"{policy[: counts[-1].start()]}*{policy[counts[-1].end() :]}" if counts else policy

"""The results of one or more runs, summarised over seeds."""

from collections.abc import Collection, Sequence

import pandas as pd

from pmt_ray.kinds.mixing.analysis.averages import differing_settings, over_cells, over_seeds
from pmt_ray.kinds.mixing.analysis.namesakes import has_namesake, numbered_where_ambiguous, tasks_with_hashes
from pmt_ray.kinds.mixing.analysis.policies import named_policies, training_runs
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.report.text_table import TextTable, describe, fixed_settings, short_task_lists, spelt_out
from pmt_ray.report.words import figure, listed, share, with_spread
from pmt_ray.study.stored_run import Run, by_name

ERROR_KEYS = ("rel_error", "absolute_error")
_AXES = ("num_tasks", "tau", *ERROR_KEYS)
# What tells cells apart, in the order in which a reader looks for it.
_KEYS = ("run", *(key for key in MixingCell.declared() if key not in ("kind", "epsilon", *_AXES)), *_AXES)
_ALWAYS_NAMED = ("run", "policy", "method", *_AXES)


def with_absolute_error(cells: pd.DataFrame) -> pd.DataFrame:
    """`epsilon` is a setting only where `rel_error` is not. Elsewhere it is a result, and differs between seeds."""
    return cells.assign(absolute_error=cells["epsilon"].where(cells["rel_error"].isna()))


def varying_keys(cells: pd.DataFrame) -> list[str]:
    return MixingCell.varying(cells, _KEYS)


def settings_table(cells: pd.DataFrame, measures: dict[str, list[str]], hidden: Collection[str] = ()) -> TextTable:
    """A row for each cell: its method, τ, |Z|, the error and whatever else was swept, then `measures`."""
    errors = [key for key in ERROR_KEYS if cells[key].notna().any()]
    shown = {"method", "num_tasks", "tau", *errors, *varying_keys(cells)}
    return TextTable.of(cells, [key for key in _KEYS if key in shown and key not in hidden], measures)


class Overview:
    """`results` has a row for each run, cell and seed, and `cells` one for each run and cell.

    In both, `tasks` may be a short label. In `cells`, `task_list` is the list in full, and `policy_source` is what the
    name in `policy` stands for.
    """

    def __init__(self, runs: Sequence[Run]):
        self.runs = by_name(runs)
        tables = {
            name: numbered_where_ambiguous(run.results, tasks_with_hashes(run)) for name, run in self.runs.items()
        }
        results = pd.concat(rows.assign(run=name, row=rows.index) for name, (rows, _) in tables.items())
        tasks = pd.concat((rows.assign(run=name) for name, (_, rows) in tables.items()), ignore_index=True)
        self.results = with_absolute_error(results.reset_index(drop=True))
        self.cells = over_seeds(self.results, [*(key for key in _KEYS if key != "run"), "trained_steps"])
        self.cells = self.cells.join(_rates_over_seeds(self.results), on=["run", "cell"])
        self.task_lists = short_task_lists(self.cells["tasks"])
        self.cells["task_list"] = self.cells["tasks"]
        self.cells["tasks"] = self.cells["tasks"].replace(self.task_lists)
        # A subset that holds all of its cell's tasks must still equal them.
        self.results = self.results.replace(dict.fromkeys(("tasks", "task_subset"), self.task_lists))
        self._sources = {name: named_policies(run) for name, run in self.runs.items()}
        self.cells["policy_source"] = [
            self._sources[run].get(policy, policy) for run, policy in self.cells[["run", "policy"]].to_numpy()
        ]
        self.cells["training_run"] = training_runs(self.cells)
        self.varying = varying_keys(self.cells)
        self.tasks_by_cell, self.tasks = tasks, over_cells(tasks)
        # The tasks whose names mean several things within a run, and those whose names do between runs.
        self.ambiguous, self.namesakes = tasks[tasks["is_ambiguous"]], tasks[has_namesake(tasks)]
        self.cells["has_namesake"] = self.cells["run"].isin(self.namesakes["run"])

    def rows_of(self, cell: pd.Series) -> pd.DataFrame:
        return self.results[(self.results["run"] == cell["run"]) & (self.results["cell"] == cell["cell"])]

    def name_of(self, cell: pd.Series) -> str:
        return describe(cell, self.varying or ["tau", *ERROR_KEYS])

    def where(self, some: pd.DataFrame) -> str:
        """For example "in 2 of 6 cells (τ = 30; τ = 100)"."""
        if len(some) == len(self.cells):
            return "in every cell" if len(some) > 1 else "in this study"
        method = some["method"].iloc[0]
        if len(some) > 1 and some.index.equals(self.cells.index[self.cells["method"] == method]):
            return f"in every {method} cell"
        keys = self._keys_that_pick(some.index)
        names = (describe(cell, keys) for _, cell in self.cells.loc[some.index].iterrows())
        return f"in {len(some)} of {len(self.cells)} cells ({listed(names)})"

    def _keys_that_pick(self, chosen: pd.Index) -> list[str]:
        """The swept keys, without those that make no difference to whether a cell is among the `chosen`."""
        is_chosen = self.cells.index.isin(chosen)

        def pick(keys: list[str]) -> bool:
            return bool(keys) and self.cells.assign(it=is_chosen).groupby(keys, dropna=False)["it"].nunique().max() == 1

        # A name leaves out the keys that its cell lacks, so those cannot be relied on.
        keys = [key for key in self.varying if self.cells.loc[chosen, key].notna().all()]
        if not pick(keys):
            return self.varying or ["tau", *ERROR_KEYS]
        for key in keys[::-1]:
            if pick(others := [other for other in keys if other != key]):
                keys = others
        return keys

    def fixed_settings(self) -> dict[str, str]:
        keys = [key for key in _KEYS if key not in (*self.varying, "run", "trust")]
        return self.labels_spelt_out() | fixed_settings(self.cells, keys, MixingCell.declared())

    def labels_spelt_out(self) -> dict[str, str]:
        """The list of tasks behind each short label, and the source behind each policy's name."""
        sources: dict[str, list[str]] = {}
        for of_run in self._sources.values():
            for name, source in of_run.items():
                sources.setdefault(name, []).append(source)
        return spelt_out(self.task_lists) | {f"policy = {name}": listed(own) for name, own in sources.items()}

    def spread_table(self) -> TextTable:
        """How t_ret varies between seeds, and between the starts of a trace."""
        cells = self.cells
        measures = {"t_ret": list(map(with_spread, cells["t_ret"], cells["t_ret_std"]))}
        names = {"median": "t_ret_median", "90th percentile": "t_ret_p90", "maximum": "t_ret_max"}
        measures |= {name: list(map(figure, cells[column])) for name, column in names.items()}
        return settings_table(cells, measures | {"censored": list(map(share, cells["censored"]))})

    def tasks_table(self) -> TextTable:
        tasks = self.tasks
        keys = [*(["run"] if len(self.runs) > 1 else []), "task", "env", "policy", *differing_settings(tasks)]
        keys += ["on_return", "tau"]
        measures = {
            "reward rate": list(map(figure, tasks["reward_rate"])),
            "episode return": list(map(with_spread, tasks["mean_return"], tasks["std_return"])),
            "episodes": [f"{count:,}" for count in tasks["episodes"]],
        }
        return TextTable.of(tasks, keys, measures)


def _rates_over_seeds(results: pd.DataFrame) -> pd.DataFrame:
    """By run and cell. `unforeseen` counts the seeds that have an ε but no t_expected."""
    by_cell = results.groupby(["run", "cell"])
    return (
        by_cell[["steps_needed", "t_expected", "discount_needed"]]
        .mean()
        .assign(
            reward_rate_low=by_cell["cell_reward_rate_low"].first(),
            reward_rate_high=by_cell["cell_reward_rate_high"].first(),
            unforeseen=by_cell["epsilon"].count() - by_cell["t_expected"].count(),
        )
    )


def lines_along(swept: str, cells: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Cells that differ in nothing but the swept key, with their name."""
    keys = [key for key in varying_keys(cells) if key != swept]
    if "run" in keys:
        others = [key for key in keys if key != "run"]
        clash = cells.duplicated([swept, *others]).any() or cells["has_namesake"].any()
        is_one_sweep_in_parts = not clash and len(_groups(cells, others)) < len(_groups(cells, keys))
        # A run's name stands for the settings that it holds fixed, but for the few that a reader always wants.
        swept_in_a_run = {key for _, run in cells.groupby("run") for key in varying_keys(run)}
        keys = others if is_one_sweep_in_parts else [key for key in keys if key in {*_ALWAYS_NAMED, *swept_in_a_run}]
    return [(describe(line.iloc[0], keys or ["policy"]), line.sort_values(swept)) for line in _groups(cells, keys)]


def _groups(cells: pd.DataFrame, keys: list[str]) -> list[pd.DataFrame]:
    return [group for _, group in cells.groupby(keys or (lambda _: "all"), sort=False, dropna=False)]

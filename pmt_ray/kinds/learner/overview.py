"""The results of one or more learner runs, summarised over seeds and grouped into a line for each agent."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pmt_ray.kinds.learner.cautions import cautions, notes
from pmt_ray.kinds.learner.keys import SCORES, LearnerCell
from pmt_ray.report.baseline import Verdict
from pmt_ray.report.over_seeds import (
    CELL,
    MEASURE_NAMES,
    OVER_TRAINING,
    joined,
    measure_columns,
    summarised,
)
from pmt_ray.report.text_table import (
    TextTable,
    describe,
    fixed_settings,
    setting,
    short_task_lists,
    spelt_out,
)
from pmt_ray.report.words import figure, with_margin_at_any_scale
from pmt_ray.study.stored_run import Run, by_name

HORIZONS = {"discount_horizon": "1/(1 − γ)", "rollout_steps": "rollout", "buffer_steps": "buffer"}
# These change how well a cell is measured or tuned. They part lines only where a line would have two cells at one τ.
_LAST_RESORTS = ["seed", "seeds", "tuning_seeds", "checkpoints", "evaluation_steps"]
_LINE_KEYS = [key for key in LearnerCell.declared() if key not in ("kind", "agents", "tau", *_LAST_RESORTS)]


@dataclass(frozen=True, eq=False)
class Line:
    """The cells of one agent that differ only in τ, by rising τ."""

    label: str
    cells: pd.DataFrame
    rows: pd.DataFrame
    verdict: Verdict


class Overview:
    """A cell's `score` is its reward rate or its episode return, whichever it is judged by."""

    def __init__(self, runs: Sequence[Run]):
        self.runs = by_name(runs)
        rows = joined(self.runs)
        rows["score"] = rows["episode_return"].where(rows["judged_by"] == "episode_return", rows["reward_rate"])
        rows["tasks_visited"] = rows["tasks_visited"].mask(rows["diverged"])
        self.rows = rows = with_log_t_ret(rows)
        self.tuning = joined(self.runs, "tuning")
        kept = [*_LINE_KEYS, *_LAST_RESORTS, "tau", "agent", "algorithm", "settings", *HORIZONS]
        measures = ["score", *SCORES, *OVER_TRAINING, "log_t_ret", "tasks_visited", "cut_episodes"]
        self.cells = cells = summarised(rows, kept, measures)
        self.task_lists = short_task_lists(cells["tasks"])
        cells["task_list"], cells["tasks"] = cells["tasks"], cells["tasks"].replace(self.task_lists)
        self.keys = _keys_of_lines(cells)
        cells["label"] = [label_of(cell, self.keys) for _, cell in cells.iterrows()]
        by_line = cells.groupby(["agent", *self.keys], sort=False, dropna=False)
        self.lines = [self._line(own.sort_values("tau")) for _, own in by_line]
        self.verdicts = [line.verdict for line in self.lines]

    def _line(self, cells: pd.DataFrame) -> Line:
        label, rows = cells["label"].iloc[0], self.rows.merge(cells[CELL])
        return Line(label, cells, rows, Verdict(label, rows, "score", "learner_seed", with_margin_at_any_scale))

    @property
    def score_name(self) -> str:
        return " or ".join(MEASURE_NAMES[score] for score in SCORES if (self.cells["judged_by"] == score).any())

    def cautions(self) -> list[str]:
        return cautions(self.runs, self.cells, self.rows, self.tuning)

    def notes(self) -> list[str]:
        return notes(self.runs, self.cells)

    def fixed_settings(self) -> dict[str, str]:
        keys = [key for key in (*_LINE_KEYS, *_LAST_RESORTS) if key not in self.keys]
        return self.labels_spelt_out() | fixed_settings(self.cells, keys, LearnerCell.declared())

    def labels_spelt_out(self) -> dict[str, str]:
        """The list of tasks behind each short label."""
        return spelt_out(self.task_lists)

    def others_table(self) -> TextTable:
        """The measures that the summary leaves out."""
        cells = pd.concat(line.cells for line in self.lines)
        scores = [score for score in SCORES if not (cells["judged_by"] == score).any()]
        columns = measure_columns(cells, [*scores, "online_reward_rate"], with_margin_at_any_scale)
        columns["tasks visited"] = list(map(figure, cells["tasks_visited"]))
        return TextTable.of(cells, ["agent", *self.keys, "tau"], columns)

    def agents_table(self) -> TextTable:
        """A row for each line, or for each of its settings if they differ between its τ."""
        rows = []
        for line in self.lines:
            for (algorithm, settings), cells in line.cells.groupby(["algorithm", "settings"], sort=False):
                taus = "; ".join(setting("tau", tau) for tau in cells["tau"])
                given = json.loads(settings)
                rows.append([line.label, taus, algorithm, _settings_text(given, given) or "the defaults"])
        return TextTable(["agent", "τ", "algorithm", "settings"], rows)

    def searches_table(self) -> TextTable | None:
        if self.tuning.empty:
            return None
        rows = []
        for _, trials in self.tuning.merge(self.cells[[*CELL, "label", "tau"]]).groupby(CELL, sort=False):
            points = {text: json.loads(text) for text in trials["settings"]}
            names = dict.fromkeys(name for point in points.values() for name in point)
            searched = [name for name in names if len({repr(point.get(name)) for point in points.values()}) > 1]
            winners = trials.loc[trials["chosen"], "settings"]
            chosen = _settings_text(points[winners.iloc[0]], searched) if len(winners) else "–"
            lost = f"{trials['diverged'].sum()} of {len(trials)}"
            rows.append(
                [trials["label"].iloc[0], setting("tau", trials["tau"].iloc[0]), chosen, str(len(points)), lost]
            )
        return TextTable(["agent", "τ", "chosen", "points searched", "trials that diverged"], rows)


def with_log_t_ret(table: pd.DataFrame) -> pd.DataFrame:
    """Mixing times are skewed, so their means and intervals are those of their logarithms."""
    times = table["t_ret"].astype(float)
    return table.assign(log_t_ret=np.log(times.where(np.isfinite(times)).clip(lower=1)))


def label_of(cell: pd.Series, keys: Sequence[str]) -> str:
    return f"{cell['agent']} ({details})" if (details := describe(cell, keys)) else cell["agent"]


def _keys_of_lines(cells: pd.DataFrame) -> list[str]:
    """What tells an agent's lines apart, so that each has at most one cell at a τ, and all of one learner."""
    keys = LearnerCell.varying(cells, _LINE_KEYS)

    def differs(column: str, *within: str) -> pd.Series:
        lines = cells.groupby(["agent", *keys, *within], dropna=False)
        return lines[column].transform("nunique") > 1

    if differs("algorithm").any():
        keys.append("algorithm")
    if (differs("run") & differs("settings")).any():
        keys.append("run")
    for key in ("run", *_LAST_RESORTS, "settings", "cell"):
        if key not in keys and differs(key, "tau").any():
            keys.append(key)
    return keys


def _settings_text(settings: dict[str, object], names: Iterable[str]) -> str:
    return ", ".join(f"{name}: {json.dumps(settings.get(name), ensure_ascii=False)}" for name in names)

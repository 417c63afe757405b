"""`pmt predict`: each line of a run, carried on to a longer τ and checked against the run's own sweep."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pmt_ray.errors import InputError
from pmt_ray.hashing import seed_sequence
from pmt_ray.kinds.mixing.analysis.averages import cell_margins, row_margins
from pmt_ray.kinds.mixing.analysis.overview import Overview, lines_along, settings_table
from pmt_ray.kinds.mixing.analysis.task_rates import rates_change
from pmt_ray.kinds.mixing.reading import task_moments
from pmt_ray.mixing.extrapolation import extrapolate
from pmt_ray.mixing.intervals import interval
from pmt_ray.mixing.rate_interval import Sampling
from pmt_ray.report.text_table import print_labels, print_table, print_warnings, spelt_out
from pmt_ray.report.words import figure, listed, span
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder
from pmt_ray.study.stored_run import Run

ASSUMPTION = (
    "This assumes that each task keeps the reward rate that it had at the measured τ. The interval does not cover "
    "that. The check is how far the same rule misses the measured τ from the next shorter one."
)
# A check that misses by less than this, or by less than its interval, is passed.
_CLOSE = math.log(1.1)
_JSON_KEYS = ["cell", "method", "policy", "num_tasks", "rel_error", "from_tau", "t_ret", "t_ret_low", "t_ret_high"]


@dataclass(frozen=True)
class Predictions:
    tau: int
    lines: pd.DataFrame  # the measured cell that each line starts from, with the prediction in place of its t_ret
    notes: list[str]  # the warnings
    task_lists: dict[str, str]  # the short label of each long list

    def print(self) -> None:
        lines = self.lines
        measures = {
            "from τ": [f"{tau:,}" for tau in lines["from_tau"]],
            "t_ret": list(map(figure, lines["t_ret"])),
            "95% interval": list(map(span, lines["t_ret_low"], lines["t_ret_high"])),
            "t_ret/τ|Z|": list(map(figure, lines["t_ret_normalized"])),
            "check": ["–" if math.isnan(miss) else f"{miss:+.0%}" for miss in lines["check"]],
        }
        print(f"Extrapolation to τ = {self.tau:,}. Nothing was simulated at this τ.")
        print_table(settings_table(lines.replace({"tasks": self.task_lists}), measures, hidden={"tau"}), "predictions")
        print_labels(spelt_out(self.task_lists))
        print(ASSUMPTION)
        print_warnings(self.notes)

    def as_json(self) -> dict[str, Any]:
        lines = self.lines[[*_JSON_KEYS, "t_ret_normalized", "check"]]
        # JSON has no infinity, so an open end is null, and a note says that it is open.
        rows = lines.astype(object).where(lines.notna() & (lines != math.inf), None).to_dict("records")
        return {"tau": self.tau, "extrapolation": True, "predictions": rows, "notes": [ASSUMPTION, *self.notes]}


def predict(run: Run, tau: int) -> Predictions:
    overview = Overview([run])
    cells = overview.cells.dropna(subset="t_ret")
    if not (cells["tau"] <= tau).any():
        raise InputError(f"--tau: the run has no t_ret at τ = {tau:,} or below to start from. Run the study at that τ.")
    rows = []
    for _, line in lines_along("tau", cells[cells["tau"] <= tau]):
        base = line.iloc[-1]
        t_ret, *margins = _extrapolated(overview, base, tau)
        low, high = interval(t_ret, *margins)
        again, below, above = _extrapolated(overview, line.iloc[-2], base["tau"]) if len(line) > 1 else [np.nan] * 3
        # The margins with which the two figures reach towards each other.
        allowed = math.hypot(below, base["above"]) if again > base["t_ret"] else math.hypot(above, base["below"])
        rows.append(
            {**base, "tau": tau, "from_tau": base["tau"], "t_ret": t_ret, "t_ret_low": low, "t_ret_high": high}
            | {"t_ret_normalized": t_ret / tau / base["num_tasks"], "check": again / base["t_ret"] - 1}
            | {"fails": abs(math.log(again / base["t_ret"])) > np.fmax(_CLOSE, allowed)}
            | {"rates_change": rates_change(overview, line[-2:])}
        )
    lines = pd.DataFrame(rows)
    return Predictions(tau, lines.assign(tasks=lines["task_list"]), _warnings(overview, lines), overview.task_lists)


def _extrapolated(overview: Overview, cell: pd.Series, tau: int) -> tuple[float, float, float]:
    """The mean over the cell's seeds, and its margins below and above."""
    rows, found = overview.rows_of(cell), []
    store = Store(Folder.at(overview.runs[cell["run"]].path))
    for (_, row), below, above in zip(rows.iterrows(), *row_margins(rows), strict=True):
        traces = [store.read_trace(name) for name in dict.fromkeys(row[["trace", "rate_trace"]])]
        sampling = Sampling.of_row(row)
        moments = task_moments(traces, sampling)
        seed = seed_sequence(int(row["seed"]), "extrapolation", int(row["repeat"]))
        found.append(extrapolate((row["t_ret"], below, above), moments, sampling.problem, tau, seed))
    times, *margins = np.transpose(found)
    return pd.Series(times).mean(), *cell_margins(rows, times, *margins)


def _warnings(overview: Overview, lines: pd.DataFrame) -> list[str]:
    tasks = overview.tasks
    cut = tasks[(tasks["on_return"] == "reset") & (tasks["tau"] < tasks["time_limit"])]
    faults = {
        "There is no prediction for {}: a task had under two visits, or t_ret is too many visits long to stitch.": (
            lines["t_ret"].isna()
        ),
        "There is no interval for {}: the measured t_ret has none. Run more seeds, or method: resampled.": (
            lines["t_ret"].notna() & lines["t_ret_high"].isna()
        ),
        "The interval of {} has no upper end: it rests on too few visits. Use method: resampled and precision: 0.2.": (
            np.isinf(lines["t_ret_high"]) & ~lines["is_unbounded"]
        ),
        "Do not trust the prediction for {}: the measured t_ret has no bounds. The run's warnings say why.": (
            lines["is_unbounded"]
        ),
        "The horizon of {} is short, so the measured t_ret is noisy and may read low. Use method: resampled.": (
            lines["short_horizon"]
        ),
    }
    # These have one cause and one remedy, so a line gets only the first that holds for it.
    signs_of_change = {
        "The check fails for {}: the tasks' reward rates changed since the next shorter τ, and may go on changing.": (
            lines["fails"] & lines["rates_change"]
        ),
        "The check fails for {}: the rates or the noise were still changing with τ.": lines["fails"],
        "The tasks' reward rates of {} changed since the next shorter τ, and may go on changing.": (
            lines["rates_change"]
        ),
        "The measured visits of {} can end before an episode does, so longer ones may pay another rate.": (
            lines["from_tau"].isin(cut["tau"]) & (lines["on_return"] == "reset")
        ),
    }
    is_told = pd.Series(False, lines.index)
    for text, shows in signs_of_change.items():
        faults[f"{text} Measure a longer τ."] = shows & ~is_told
        is_told |= shows
    names = pd.Series([overview.name_of(line) for _, line in lines.assign(tau=lines["from_tau"]).iterrows()])
    return [text.format(listed(names[chosen])) for text, chosen in faults.items() if chosen.any()]

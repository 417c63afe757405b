"""The summary of learner runs: each agent's measures at each τ, the answer, and the methods paragraph."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pmt_ray.kinds.learner.keys import SCORES, LearnerCell
from pmt_ray.kinds.learner.overview import Overview
from pmt_ray.mixing.intervals import interval
from pmt_ray.report.baseline import answer_of
from pmt_ray.report.methods import (
    PAPER,
    other_settings,
    over_seeds,
    paragraph,
    seeds_of,
    software,
    subsets,
    switching,
    task_names,
    values_of,
)
from pmt_ray.report.over_seeds import DEFINITIONS, MEASURE_NAMES, seed_notes
from pmt_ray.report.summary import Measure, Summary, at_any_scale, reach, to_three_decimals, with_interval_ends
from pmt_ray.report.words import in_words, with_ends

_T_RET = Measure("t_ret", "t_ret", with_ends)
_TOLD = """kind tasks agents tau num_tasks switching on_return visit_length steps checkpoints judged_by seeds
    tuning_seeds evaluation_steps"""


def summary(overview: Overview) -> Summary:
    cells = pd.concat((line.cells for line in overview.lines), ignore_index=True)
    scores = [score for score in SCORES if (cells["judged_by"] == score).any()]
    averaged = [Measure(name, MEASURE_NAMES[name], at_any_scale) for name in scores]
    # These are differences of scores, so the digits that serve every score serve them.
    write = to_three_decimals if cells["score"].dropna().abs().between(0.05, 100).all() else at_any_scale
    averaged += [Measure(name, MEASURE_NAMES[name], write) for name in DEFINITIONS]
    cells = with_interval_ends(cells, [measure.name for measure in averaged])
    times = np.exp(cells["log_t_ret"])
    low, high = interval(times, cells["log_t_ret_margin"], cells["log_t_ret_margin"])
    counted = {measure.name: measure.heading for measure in averaged} | {"log_t_ret": "t_ret"}
    notes = seed_notes(cells, counted)
    cells = cells.assign(t_ret=times, t_ret_low=low, t_ret_high=high, seeds=cells["repeats"], note=notes)
    keys = ["agent", *(key for key in overview.keys if key != "seeds"), "tau"]
    meaning = (
        f"Entries are means over seeds, with 95% intervals. The {overview.score_name} is the final policy's, over all "
        "tasks, and the next measures have its unit. That policy's mixing time t_ret is a geometric mean, in steps."
    )
    if "episode_return" in scores:
        meaning += " Where every step pays the same, t_ret cannot tell policies apart."
    answer = [*answer_of(overview.verdicts), *_scores(cells, keys)]
    measures, labels = [*averaged, _T_RET], overview.labels_spelt_out()
    return Summary(cells, keys, measures, meaning, answer, overview.cautions(), _methods(overview), labels)


def _scores(cells: pd.DataFrame, keys: list[str]) -> Iterator[str]:
    for score, alike in cells.groupby("judged_by", sort=False):
        subject = f"After training, the {MEASURE_NAMES[score]} over all tasks"
        yield reach(subject, alike, Measure(score, MEASURE_NAMES[score], at_any_scale), keys)


def _methods(overview: Overview) -> str:
    rows, score = overview.rows, overview.score_name
    return paragraph(
        f"We trained {in_words(map(_agent, rows.groupby(['agent', 'algorithm'], sort=False)))} for "
        f"{values_of(rows, 'steps', 'or')} steps with {software(overview.runs.values())}, while the task changed among "
        f"{task_names(rows['tasks'])}.",
        subsets(rows["tasks"], rows["num_tasks"]),
        switching(rows),
        _search(overview.tuning, rows) if len(overview.tuning) else "",
        f"At {values_of(rows, 'checkpoints', 'or')} checkpoints we froze the policy and measured its {score} on every "
        "task, over whole episodes in environments that training never used.",
        *(definition.format(score) for definition in DEFINITIONS.values()),
        f"The ε-return mixing time t_ret {PAPER} is that of the final policy under the same switching.",
        over_seeds(rows),
        "The means and intervals of t_ret are those of its logarithm." * bool(rows["seeds"].max() > 1),
        "Seeds that diverged are left out." * bool(rows["diverged"].any()),
        other_settings(rows, LearnerCell, _TOLD.split()),
    )


def _search(tuning: pd.DataFrame, rows: pd.DataFrame) -> str:
    searched = []
    for agent, trials in tuning.groupby("agent", sort=False):
        points = pd.DataFrame(map(json.loads, trials["settings"].unique())).map(json.dumps)
        searched += [f"{agent}'s {key} among {in_words(points[key])}" for key in points if points[key].nunique() > 1]
    return (
        f"For each τ separately, we chose {'; '.join(searched)}, on {seeds_of(rows, 'tuning_seeds')} separate from the "
        "reported ones."
    )


def _agent(group: tuple[tuple[str, str], pd.DataFrame]) -> str:
    """Its name, its algorithm, and the settings that all of its cells share."""
    (name, algorithm), rows = group
    first, *others = map(json.loads, rows["settings"].unique())
    shared = [key for key in first if all(other.get(key) == first[key] for other in others)]
    details = [algorithm, *(f"{key} = {json.dumps(first[key], ensure_ascii=False)}" for key in shared)]
    return f"{name} ({', '.join(details)})"

"""The warnings and the notes of a learner run.

A *warning* says that a number may be wrong or is missing, and what to do. A *note* asks nothing of the reader, and
appears only in the report.
"""

from collections.abc import Iterator, Mapping

import pandas as pd

from pmt_ray.kinds.learner.doubts import ANOTHER_SAMPLE
from pmt_ray.report.over_seeds import CELL, lone_seed_cautions
from pmt_ray.report.text_table import setting
from pmt_ray.report.words import listed
from pmt_ray.study.stored_run import Run


def cautions(runs: Mapping[str, Run], cells: pd.DataFrame, rows: pd.DataFrame, tuning: pd.DataFrame) -> list[str]:
    """`cells` has each cell's `label`, and `rows` each seed's `score` and `log_t_ret`."""
    finished = rows[~rows["diverged"]].merge(cells[[*CELL, "label"]])
    return [
        *_divergence(cells),
        *lone_seed_cautions(cells),
        *_tasks_never_met(finished),
        *_missing_measures(finished),
        *_missing_t_ret(finished),
        *_cut_episodes(finished),
        *_changing_settings(cells, tuning),
        *(text for text in _recorded(runs) if not text.endswith(ANOTHER_SAMPLE)),
    ]


def notes(runs: Mapping[str, Run], cells: pd.DataFrame) -> list[str]:
    found = list(_judged_by_return(cells))
    if (cells["num_tasks"] == 1).any():
        found.append("With a single task there is no myopic gap, forgetting or transfer.")
    return found + [text for text in _recorded(runs) if text.endswith(ANOTHER_SAMPLE)]


def _recorded(runs: Mapping[str, Run]) -> list[str]:
    """What doubts.py found, each with the runs that it holds for if there are several."""
    holders: dict[str, list[str]] = {}
    for name, run in runs.items():
        for text in run.manifest.get("warnings", []):
            holders.setdefault(text, []).append(name)
    return [f"{listed(names)}: {text}" if len(runs) > 1 else text for text, names in holders.items()]


def _places(table: pd.DataFrame) -> str:
    """For example "ppo at τ = 100 and 1,000; sac at τ = 100"."""
    taus = table.groupby("label", sort=False)["tau"].unique()
    return listed(f"{label} at τ = {' and '.join(setting('tau', tau) for tau in own)}" for label, own in taus.items())


def _divergence(cells: pd.DataFrame) -> Iterator[str]:
    if len(hit := cells[cells["diverged"] > 0]):
        counts = (
            f"{cell.diverged} of {cell.repeats} for {cell.label} at τ = {setting('tau', cell.tau)}"
            for cell in hit.itertuples()
        )
        effect = (
            "No seed is left to give a result."
            if (cells["diverged"] == cells["repeats"]).all()
            else "Means and comparisons are of the rest, and so may flatter those agents."
        )
        yield f"Seeds diverged: {listed(counts)}. {effect} Try a lower learning rate, or smaller rewards."


def _judged_by_return(cells: pd.DataFrame) -> Iterator[str]:
    if len(judged := cells[cells["judged_by"] == "episode_return"]):
        which = "Agents are" if len(judged) == len(cells) else f"Some agents ({listed(judged['label'])}) are"
        yield (
            f"{which} judged by episode return, so the myopic gap, forgetting and forward transfer are in units of "
            "return. Where every step pays the same, as in CartPole, every policy has the same reward rate, and "
            "neither that nor t_ret tells policies apart."
        )


def _tasks_never_met(finished: pd.DataFrame) -> Iterator[str]:
    met_one, sentences = finished["tasks_visited"] == 1, []
    if len(alone := finished[met_one & (finished["num_tasks"] > 1)]):
        sentences.append(
            f"Some seeds trained on one task alone: {_places(alone)}. Their score shows how that generalises, and "
            "they have no myopic gap, forgetting or transfer."
        )
    if len(partial := finished[~met_one & (finished["tasks_visited"] < finished["num_tasks"])]):
        fewest = partial.iloc[(partial["tasks_visited"] / partial["num_tasks"]).argmin()]
        sentences.append(
            f"Some seeds never met some tasks, and trained on as few as {fewest['tasks_visited']:,.0f} of "
            f"{fewest['num_tasks']:,}: {_places(partial)}. Their score and t_ret are over all tasks, but their myopic "
            "gap, forgetting and transfer leave out those never met."
        )
    if sentences:
        yield " ".join([*sentences, "Raise steps."])


def _missing_measures(finished: pd.DataFrame) -> Iterator[str]:
    met_one = finished["tasks_visited"] == 1
    if len(unscored := finished[finished["score"].isna()]):
        yield f"Some seeds have no score, and means are of the rest: {_places(unscored)}. Raise evaluation_steps."
    if len(gapless := finished[~met_one & finished["score"].notna() & finished["myopic_gap"].isna()]):
        yield (
            f"Some seeds have no myopic gap, as all their checkpoints fell in one task: {_places(gapless)}. "
            "Raise checkpoints."
        )


def _missing_t_ret(finished: pd.DataFrame) -> Iterator[str]:
    is_missing, sentences = finished["log_t_ret"].isna(), []
    if not is_missing.any():
        return
    none_has = is_missing.groupby([finished[key] for key in CELL]).transform("all")
    if none_has.any():
        sentences.append(f"No seed has a t_ret for {_places(finished[none_has])}.")
    if len(some := finished[is_missing & ~none_has]):
        sentences.append(f"Some seeds have no t_ret, and its means are of the rest: {_places(some)}.")
    untimed = finished[is_missing]
    if len(rates := untimed.loc[untimed["epsilon"].isna(), "reward_rate"]):
        span = " to ".join(dict.fromkeys(f"{rate:.2g}" for rate in (rates.min(), rates.max())))
        sentences.append(
            f"rel_error is a share of the reward rate, which is {span} for those seeds, and that leaves too small an "
            "error to measure. Set epsilon, which needs no new training."
        )
    if untimed["epsilon"].notna().any():
        sentences.append(
            "At the epsilon given, t_ret is too long to work out. Raise epsilon, which needs no new training."
        )
    yield " ".join(sentences)


def _cut_episodes(finished: pd.DataFrame) -> Iterator[str]:
    if len(cut := finished[finished["cut_episodes"] > 0]):
        yield (
            f"Up to {100 * cut['cut_episodes'].max():.3g}% of the evaluated episodes were cut off before they ended: "
            f"{_places(cut)}. Reward rates miss what happens later in those, and returns are of the other episodes. "
            "Raise evaluation_steps."
        )


def _changing_settings(cells: pd.DataFrame, tuning: pd.DataFrame) -> Iterator[str]:
    """A search is expected to choose anew at each τ. An `include` that does so may go unnoticed."""
    searched = set(zip(tuning["run"], tuning["cell"], strict=True)) if len(tuning) else set()
    given = cells[[cell not in searched for cell in zip(cells["run"], cells["cell"], strict=True)]]
    lines = cells[cells["label"].isin(given["label"])].groupby("label", sort=False)["settings"].nunique()
    if (lines > 1).any():
        yield (
            f"Some agents were given other settings at one τ than at another: {listed(lines.index[lines > 1])}. "
            "What they lose or gain may be due to those, and not to τ. Give each set of settings a name of its own."
        )

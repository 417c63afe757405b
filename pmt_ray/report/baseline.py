"""From which τ a learner is measurably worse than its *baseline*, which is itself with a switch after every episode."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pmt_ray.envs.schedules import EVERY_EPISODE
from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.over_seeds import Writer
from pmt_ray.report.text_table import TextTable, setting
from pmt_ray.report.words import in_words, listed, with_margin

_MOST_SENTENCES = 6  # in a run's answer
_ROUNDING = 1e-9  # Relative to the scores. Seeds that all agree have no margin to hide a rounding error in.


@dataclass(frozen=True)
class Difference:
    """A cell's mean score less its baseline's. The margin is NaN if too few seeds have a score."""

    mean: float
    margin: float
    seeds: int  # that it rests on, on the side with fewer
    is_paired: bool
    is_worse: bool


def difference(scores: pd.Series, baseline: pd.Series) -> Difference:
    """Student's interval over the pairs, if the two share seeds in their indexes. Otherwise Welch's."""
    if is_paired := len(scores.index.intersection(baseline.index)) > 1:
        gaps = scores - baseline
        mean, margin, seeds = gaps.mean(), margin_of_mean(gaps), gaps.count()
    else:
        mean, seeds = scores.mean() - baseline.mean(), min(scores.count(), baseline.count())
        margin = _welch_margin(scores, baseline) if seeds > 1 else math.nan
    return Difference(mean, margin, seeds, is_paired, bool(mean + margin < -_ROUNDING * baseline.abs().max()))


def _welch_margin(*samples: pd.Series) -> float:
    variances, counts = np.array([(sample.sem() ** 2, sample.count()) for sample in samples]).T
    if not (total := variances.sum()):
        return 0.0
    return stdtrit(1 / np.sum((variances / total) ** 2 / (counts - 1)), 0.975) * math.sqrt(total)


class Verdict:
    """On one learner, from its rows at every τ. Two rows are a pair if they agree in the column `paired_by`."""

    def __init__(self, label: str, rows: pd.DataFrame, measure: str, paired_by: str, write: Writer = with_margin):
        self.label, self._write = label, write
        rows = rows.assign(diverged=rows.get("diverged", False)).drop_duplicates(["tau", paired_by])
        self._diverged = rows.groupby("tau")["diverged"].agg(["sum", "size"])
        scores = {tau: cell.set_index(paired_by)[measure] for tau, cell in rows.groupby("tau")}
        self.taus = list(scores)
        baseline = scores.pop(EVERY_EPISODE, None)
        self.differences = {} if baseline is None else {tau: difference(own, baseline) for tau, own in scores.items()}
        worse_to_the_end = takewhile(lambda tau: self.differences[tau].is_worse, reversed(self.differences))
        # The least τ at which, and at every longer one, the whole interval is below zero.
        self.onset: int | None = min(worse_to_the_end, default=None)

    @property
    def obstacle(self) -> str | None:
        """Why the study's design allows no comparison."""
        if EVERY_EPISODE not in self.taus:
            return "there is no cell with tau: episode. Add episode to tau."
        if not self.differences:
            return "there is no τ but episode. Add a number of steps to tau."
        has_several = self._diverged["size"] > 1
        if not has_several[EVERY_EPISODE] or has_several.sum() == 1:
            return "one seed gives no interval. Raise seeds."
        return None

    def sentence(self) -> str:
        untested = [tau for tau, each in self.differences.items() if math.isnan(each.margin)]
        if len(untested) == len(self.differences):
            text = f"{self.label} cannot be compared with its every-episode baseline, as too few seeds have a score."
        else:
            text = f"{self.label} {self._finding([tau for tau in self.differences if tau not in untested])}."
            if self.onset and (first := self.differences[self.onset]).margin <= _ROUNDING * abs(first.mean):
                text += f" All {first.seeds} seeds agree there, so that interval has no width and may be too sure."
            if untested:
                text += f" At τ = {_taus(untested)}, too few seeds have a score to tell."
        lost = [
            f"{count} of {seeds} at τ = {setting('tau', tau)}"
            for tau, count, seeds in self._diverged.itertuples()
            if count
        ]
        return f"{text} Seeds that diverged are left out: {'; '.join(lost)}." if lost else text

    def _finding(self, tested: list[int]) -> str:
        than = "measurably worse than its every-episode baseline"
        if self.onset:
            first = self.differences[self.onset]
            return f"is {than} from τ = {self.onset:,} on, where it is {self._write(-first.mean, first.margin)} lower"
        if worse := [tau for tau in tested if self.differences[tau].is_worse]:
            return f"is {than} at τ = {_taus(worse)}, but is not shown to be at the longest τ, {self.taus[-1]:,}"
        return f"is not {than} at " + ("any τ of the study" if len(tested) == len(self.differences) else "any τ tested")

    def entry(self, tau: int) -> str:
        if (found := self.differences.get(tau)) is None:
            return "–"
        seeds = self._diverged["size"][tau]
        applies = {
            "worse": found.is_worse,
            "unpaired": not found.is_paired and found.seeds > 1,
            f"{found.seeds} of {seeds} seeds": found.seeds < seeds,
        }
        notes = [note for note, does in applies.items() if does]
        return self._write(found.mean, found.margin) + (f" ({', '.join(notes)})" if notes else "")


def _taus(taus: Sequence[int]) -> str:
    return listed((f"{tau:,}" for tau in taus), most=len(taus))


def sentences(verdicts: Sequence[Verdict]) -> list[str]:
    """One for each learner that can be compared, after one for each reason that others cannot."""
    blocked: dict[str, list[str]] = {}
    for verdict in verdicts:
        if obstacle := verdict.obstacle:
            blocked.setdefault(obstacle, []).append(verdict.label)
    reasons = [
        f"No comparison with the every-episode baseline can be made for {listed(labels)}: {obstacle}"
        for obstacle, labels in blocked.items()
    ]
    return reasons + [verdict.sentence() for verdict in verdicts if not verdict.obstacle]


def answer_of(verdicts: Sequence[Verdict]) -> list[str]:
    """The sentences if they are few, or else a count of the learners that turn out worse."""
    if len(texts := sentences(verdicts)) <= _MOST_SENTENCES:
        return texts
    compared = [verdict for verdict in verdicts if not verdict.obstacle]
    onsets = sorted({verdict.onset for verdict in compared if verdict.onset})
    since = f", from τ = {in_words((f'{tau:,}' for tau in onsets), 'or')} on" * bool(onsets)
    return [
        *texts[: len(texts) - len(compared)],
        f"Of {len(compared)} settings, {sum(bool(verdict.onset) for verdict in compared)} are measurably worse than "
        f"their every-episode baselines{since}. The report gives each comparison.",
    ]


def differences_table(verdicts: Sequence[Verdict], heading: str) -> TextTable | None:
    compared = [verdict for verdict in verdicts if not verdict.obstacle]
    taus = sorted({tau for verdict in compared for tau in verdict.differences})
    rows = [[each.label, *map(each.entry, taus), f"{each.onset:,}" if each.onset else "–"] for each in compared]
    return TextTable([heading, *(f"τ = {tau:,}" for tau in taus), "worse from τ"], rows) if rows else None

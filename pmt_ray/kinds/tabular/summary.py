"""The summary of tabular runs: each agent's regret in each world, the answer, and the methods paragraph."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from pmt_ray.kinds.tabular.overview import ROW, Overview
from pmt_ray.kinds.tabular.regret_tables import among_the_lowest, claim_table
from pmt_ray.report.methods import PAPER, over_seeds, paragraph, seeds_of, software, values_of
from pmt_ray.report.summary import Measure, Summary, notes_where, reach
from pmt_ray.report.words import in_words
from pmt_ray.study.stored_run import Run

_KEYS = ["world", "steps", "agent"]
_MEANING = (
    "Entries are means over seeds, with 95% intervals, for each step of a life. An agent is tied if a "
    "seed-by-seed comparison cannot tell its regret from the lowest."
)


_REGRET = Measure("regret", "regret")
_MEASURES = [_REGRET, Measure("paper_regret", "paper's regret"), Measure("reward_rate", "reward rate")]


def summary(overview: Overview, runs: Sequence[Run]) -> Summary:
    by_seed = overview.by_seed("regret")
    lowest = {row: among_the_lowest(seeds) for row, seeds in by_seed.items() if seeds.shape[1] > 1}
    by_row = overview.means.groupby(ROW)
    cells = pd.concat(map(by_row.get_group, overview.rows), ignore_index=True)
    is_near = pd.Series(cell.label in lowest.get((cell.world, cell.steps), []) for cell in cells.itertuples())
    is_least = cells["regret"] == cells.groupby(ROW)["regret"].transform("min")
    notes = notes_where({"lowest": is_near & is_least, "tied": is_near & ~is_least})
    cells = cells.assign(agent=cells["label"], note=notes)
    answer = [*_rankings(overview, list(lowest.values())), reach("The regret per step", cells, _REGRET, _KEYS)]
    return Summary(cells, _KEYS, _MEASURES, _MEANING, answer, overview.cautions(), _methods(overview, runs))


def _rankings(overview: Overview, lowest: list[list[str]]) -> Iterator[str]:
    if lowest:
        counts = Counter(label for labels in lowest for label in labels).most_common()
        leaders = in_words(label for label, count in counts if count == counts[0][1])
        won = f"goes to {leaders} {_in(counts[0][1], lowest)}"
        if (overview.searches["seeds"] == 1).any():
            yield f"The lowest regret {won}, but one seed cannot tell agents apart."
        else:
            yield f"The lowest regret, or one that cannot be told from it, {won}."
    if verdicts := [row[-1] for row in claim_table(overview, "regret").rows]:
        outcomes = in_words(f"{verdict} {_in(count, verdicts)}" for verdict, count in Counter(verdicts).items())
        yield f"Against the best of the other agents, ρ-learning is {outcomes}."


def _in(count: int, settings: list) -> str:
    return f"in {count} of {len(settings)} settings" if len(settings) > 1 else "here"


def _methods(overview: Overview, runs: Sequence[Run]) -> str:
    rows, is_searched = overview.results, len(overview.tuning) > len(overview.searches)
    search = (
        f"Each agent's hyperparameters were those of a grid with the least regret on "
        f"{seeds_of(rows, 'tuning_seeds')}, separate from the reported ones."
    )
    return paragraph(
        f"We ran {values_of(rows, 'agent')} for {values_of(rows, 'steps')} steps in scalable grid worlds {PAPER}, "
        f"with {software(runs)}. The worlds were: {'; '.join(rows['env'].unique())}.",
        search * is_searched,
        "ASHA stopped poor trials early." * (is_searched and bool((rows["scheduler"] == "asha").any())),
        "Regret is ρ* less the mean reward, where ρ* is the exact reward rate of heading straight for the current "
        "goal. For a seed, all agents had the same goals and the same slips.",
        over_seeds(rows),
    )

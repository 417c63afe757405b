"""The summary of reinforce runs: each learner's measures at each |Z| and τ, the answer, and the methods paragraph."""

from pmt_ray.kinds.reinforce.keys import ReinforceCell
from pmt_ray.kinds.reinforce.overview import AXES, Overview, with_own_budget
from pmt_ray.report.baseline import answer_of
from pmt_ray.report.methods import PAPER, other_settings, over_seeds, paragraph, software, switching, values_of
from pmt_ray.report.over_seeds import DEFINITIONS, MEASURE_NAMES, joined, seed_notes
from pmt_ray.report.summary import Measure, Summary, reach, with_interval_ends

_MEANING = (
    "Entries are means over seeds, with 95% intervals. The reward rate is the final policy's, over all tasks, and is 1 "
    "at best. Chance is the rate of random moves."
)
_TOLD = "kind learner size episode_cap switching num_tasks tau steps steps_per_task tracked_tasks seeds"


def summary(overview: Overview) -> Summary:
    rate, *others = (Measure(name, MEASURE_NAMES[name]) for name in ("reward_rate", *DEFINITIONS))
    cells = with_interval_ends(overview.cells, ["reward_rate", *DEFINITIONS])
    cells["note"] = seed_notes(cells, {measure.name: measure.heading for measure in (rate, *others)})
    keys = [*dict.fromkeys(key for key in ("learner", *overview.keys) if key != "seeds"), *AXES]
    answer = answer_of(list(overview.verdicts.values()))
    answer.append(reach("After training, the reward rate over all tasks", cells, rate, keys))
    measures = [rate, Measure("chance_rate", "chance"), *others]
    return Summary(cells, keys, measures, _MEANING, answer, overview.cautions(), _methods(overview))


def _methods(overview: Overview) -> str:
    rows = with_own_budget(joined(overview.runs))
    units = {"steps": "steps", "steps_per_task": "steps for each task"}
    budgets = (f"{values_of(rows, key, 'or')} {unit}" for key, unit in units.items() if rows[key].count())
    return paragraph(
        f"We studied myopic bias {PAPER} with {software(overview.runs.values())}. An agent walks from a corner of a "
        f"cube with {values_of(rows, 'size', 'or')} sites along each edge, for at most "
        f"{values_of(rows, 'episode_cap', 'or')} steps in an episode, and is paid 1 for each step that brings it "
        f"nearer to its goal. Each of |Z| = {values_of(rows, 'num_tasks', 'or')} goals is a task.",
        switching(rows),
        f"We trained {values_of(rows, 'learner')} for {' or '.join(budgets)}, and then measured the frozen policy's "
        "reward rate as a mean over all tasks.",
        *(definition.format("reward rate") for definition in DEFINITIONS.values()),
        over_seeds(rows),
        other_settings(rows, ReinforceCell, _TOLD.split()),
    )

"""The parts of a methods paragraph that kinds share, and what such a paragraph cites."""

import json
from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from pmt_ray.keys import Keys
from pmt_ray.report.exports import latex_prose
from pmt_ray.report.text_table import setting, tasks_in
from pmt_ray.report.words import in_words
from pmt_ray.study.stored_run import Run

PAPER, SOFTWARE = "(Riemer et al., 2022)", "(The pmt-ray developers, 2026)"
BIBTEX = """\
@misc{{pmtray,
  author = {{{{The pmt-ray developers}}}},
  title = {{pmt-ray: Mixing times of reinforcement-learning policies in continual {{RL}}}},
  year = {{2026}},
  note = {{Version {version}}}
}}

@inproceedings{{riemer2022continual,
  author = {{Riemer, Matthew and Raparthy, Sharath Chandra and Cases, Ignacio and Subbaraj, Gopeshh and
    Puelma Touzel, Maximilian and Rish, Irina}},
  title = {{Continual Learning In Environments With Polynomial Mixing Times}},
  booktitle = {{Advances in Neural Information Processing Systems}},
  volume = {{35}},
  year = {{2022}}
}}"""
_MOST_NAMES = 12
_NEXT_TASK = {
    "random": "drawn uniformly from all tasks",
    "no_repeat": "drawn uniformly from the others",
    "cycle": "the next in a fixed cycle",
    "shuffle": "the next in an order that was shuffled for each round",
    "curricular": "the next in a curriculum that added one task in each round",
    "walk": "a random neighbour in the list",
}
_VISITS = {"fixed": "lasted τ steps", "geometric": "had a geometric length with a mean of τ steps"}
_RETURNS = {"reset": "began with a reset", "resume": "went on where its task was left"}


def bibtex(runs: Iterable[Run]) -> str:
    return BIBTEX.format(version=_versions(runs))


def software(runs: Iterable[Run]) -> str:
    """The release that made the runs, which need not be the one that reports them."""
    return f"pmt-ray {_versions(runs)} {SOFTWARE}"


def _versions(runs: Iterable[Run]) -> str:
    return in_words(run.manifest["versions"].get("pmt-ray", "") for run in runs)


def with_citations(paragraph: str) -> str:
    """The paragraph in LaTeX."""
    text = latex_prose(paragraph).replace(f" {SOFTWARE}", r"~\cite{pmtray}")
    return text.replace(f" {PAPER}", r"~\cite{riemer2022continual}")


def values_of(rows: pd.DataFrame, key: str, last: str = "and") -> str:
    """For example "300, 1,000 and 3,000"."""
    given = rows[key].dropna()
    ordered = given.sort_values() if pd.api.types.is_numeric_dtype(given) else given
    return in_words((setting(key, value) for value in ordered.unique()), last)


def names_of(names: Iterable[str], one: str, several: str) -> str:
    """For example "the tasks Ant and Hopper". Of a long list it gives only the ends."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _MOST_NAMES:
        return f"{len(distinct)} {several}, from {distinct[0]} to {distinct[-1]}"
    return f"the {several if len(distinct) > 1 else one} {in_words(distinct)}"


def task_names(lists: pd.Series) -> str:
    return names_of((task for tasks in lists.unique() for task in tasks_in(tasks)), "task", "tasks")


def subsets(lists: pd.Series, counts: pd.Series) -> str:
    """A sentence on |Z| if some cell takes fewer tasks than its list has, or else nothing."""
    if (counts == lists.map(tasks_in).map(len)).all():
        return ""
    sizes = values_of(counts.to_frame("num_tasks"), "num_tasks", "or")
    return f"Each seed drew |Z| = {sizes} of the tasks, and the intervals take in the spread between those draws."


def seeds_of(rows: pd.DataFrame, key: str = "seeds") -> str:
    counts = values_of(rows, key, "or")
    return "one seed" if counts == "1" else f"{counts} seeds"


def over_seeds(rows: pd.DataFrame) -> str:
    if rows["seeds"].max() == 1:
        return "Results are from one seed, and have no intervals."
    return f"Results are means over {seeds_of(rows)}, with Student's 95% intervals."


def switching(rows: pd.DataFrame) -> str:
    """Sentences on when the task changed, and to which."""

    def worded(key: str, texts: Mapping[str, str]) -> str:
        ways = [texts.get(value) or _by_a_matrix(value) for value in rows[key].unique()]
        return "either " * (len(ways) > 1) + in_words(ways, "or")

    lengths = worded("visit_length", _VISITS) if "visit_length" in rows else _VISITS["fixed"]
    starts = f" and {worded('on_return', _RETURNS)}" if "on_return" in rows else ""
    timed = rows[rows["tau"] > 0]
    sentences = [f"A visit to a task {lengths}{starts}, with τ = {values_of(timed, 'tau')}."] * bool(len(timed))
    if len(timed) < len(rows):
        sentences.append(f"{'As a baseline, the' if len(timed) else 'The'} task changed after every episode.")
    return " ".join([*sentences, f"The next task was {worded('switching', _NEXT_TASK)}."])


def _by_a_matrix(rule: str) -> str:
    return f"drawn from the transition matrix {json.loads(rule)['matrix']}"


def other_settings(rows: pd.DataFrame, cell_type: type[Keys], told: Collection[str]) -> str:
    """A sentence with each key that is not among those `told` and is not at its default, or else nothing."""
    settings = [
        f"{key} = {values_of(rows, key, 'or')}"
        for key in cell_type.declared()
        if key in rows and key not in told and set(rows[key].dropna()) - {cell_type.model_fields[key].default}
    ]
    return f"Further settings were {'; '.join(settings)}." if settings else ""


def paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))

"""The tables as CSV and LaTeX. An agent's name is text in both, whatever it holds."""

import math

import pandas as pd

from pmt_ray.kinds.tabular.keys import ENV_KEYS
from pmt_ray.kinds.tabular.overview import Overview
from pmt_ray.kinds.tabular.regret_tables import regret_table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "ρ": r"$\rho$", "ε": r"$\epsilon$", "–": "--"}
)


def table_files(overview: Overview) -> dict[str, str]:
    means = overview.means.drop(columns=["world", "agent"]).rename(columns={"label": "agent"})
    chosen = overview.searches[[*ENV_KEYS, "seed", "label", *overview.hyperparameters]].rename(
        columns={"label": "agent"}
    )
    keys = [*ENV_KEYS, "seed", "steps", "agent"]
    return {
        "regret.csv": _csv(means[[*keys, *means.columns.drop(keys)]]),
        "hyperparameters.csv": _csv(chosen),
        **{f"{measure}.tex": _latex(overview, measure) for measure in ("regret", "paper_regret")},
    }


def _csv(table: pd.DataFrame) -> str:
    def inert(value: object) -> object:
        """A spreadsheet would run it as a formula."""
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    return table.map(inert).to_csv(index=False, lineterminator="\n")


def _latex(overview: Overview, measure: str) -> str:
    """A plain tabular, which needs no package."""

    def entry(mean: float, half: float, lowest: bool) -> str:
        number = rf"\mathbf{{{mean:.3f}}}" if lowest else f"{mean:.3f}"
        return f"${number}$" if math.isnan(half) else rf"${number} \pm {half:.3f}$"

    table = regret_table(overview, measure, entry)
    head = " & ".join(heading.translate(_LATEX) for heading in table.headings)
    body = [" & ".join(text if text.startswith("$") else text.translate(_LATEX) for text in row) for row in table.rows]
    lines = [rf"\begin{{tabular}}{{l{'r' * (len(table.headings) - 1)}}}", r"\hline", rf"{head} \\", r"\hline"]
    return "\n".join([*lines, *(rf"{row} \\" for row in body), r"\hline", r"\end{tabular}", ""])

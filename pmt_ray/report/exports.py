"""Tables and sentences as CSV and LaTeX. A user's own names stay text in both, whatever they hold."""

import re

import pandas as pd
from pylatexenc.latexencode import RULE_REGEX, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from pmt_ray.report.text_table import TextTable

# LaTeX reads Latin and Cyrillic letters as they are, given a font for them. Their commands would need packages.
_LETTERS = UnicodeToLatexConversionRule(RULE_REGEX, [(re.compile("[À-ÖØ-öø-ɏЀ-ԯ]"), r"\g<0>")])
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[_LETTERS, "defaults"], unknown_char_policy="keep", unknown_char_warning=False
)
# The default fonts draw these as other signs, or join them with their neighbours.
_LITERALS = {"|": r"\textbar{}", '"': r"\texttt{\char34}", "--": "-{}-", "!`": "!{}`", "?`": "?{}`"}
_SYMBOLS = {
    "t_ret/τ|Z|": r"$t_\mathrm{ret}/\tau|Z|$",
    "t_ret": r"$t_\mathrm{ret}$",
    "t_mix": r"$t_\mathrm{mix}$",
    "|Z|": "$|Z|$",
    "|S|": "$|S|$",
    "|ρ|": r"$|\rho|$",
    "D*": "$D^*$",
    "ρ*": r"$\rho^*$",
}
_NUMBER = re.compile(r"(?<![\w.])(-?\d+(?:,\d{3})*(?:\.\d+)?)(?:e([-+]\d+))?(?: ± )?")
_RULES = r"\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}"
_FITTED = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"


def as_csv(table: pd.DataFrame) -> bytes:
    def inert(value: object) -> object:
        """A spreadsheet would run it as a formula."""
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    texts = {name: table[name].map(inert) for name in table.select_dtypes(exclude=["number", "bool"])}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n").encode()


def latex_text(text: str) -> str:
    """Text that prints as it is written."""
    return _encoded(text, _LITERALS)


def latex_prose(text: str) -> str:
    """The same, but with symbols such as t_ret set as mathematics."""
    return _encoded(text, _SYMBOLS | _LITERALS)


def _encoded(text: str, special: dict[str, str]) -> str:
    parts = re.split(f"({'|'.join(map(re.escape, special))})", " ".join(text.split()))
    return "".join(special.get(part) or _ENCODER.unicode_to_latex(part) for part in parts)


def latex_numbers(text: str) -> str:
    """An entry such as "-1.5e-06 ± 2" or "1,200 (900 or more)". A leading * makes it bold."""

    def as_mathematics(number: re.Match[str]) -> str:
        power = rf"{{\times}}10^{{{int(number[2])}}}" if number[2] else ""
        return f"${number[1].replace(',', '{,}')}{power}" + (r" \pm {}$" if number[0].endswith("± ") else "$")

    entry = _NUMBER.sub(as_mathematics, text.removeprefix("*")).replace("{}$$", "")
    entry = entry.replace("–", "--").replace("∞", r"$\infty$")
    return rf"{{\boldmath{entry}}}" if text.startswith("*") else entry


def as_latex(table: TextTable, numeric: range, caption: str) -> bytes:
    """A tabular, whose columns at the places `numeric` hold numbers.

    It needs no package. With booktabs it takes that package's rules, and with graphicx it shrinks to fit the line.
    """

    def line(entries: list[str]) -> str:
        # The braces keep a first entry such as [a] from being read as an argument of the \\ before it.
        return "{}" * entries[0].startswith(("[", "*")) + " & ".join(entries) + r" \\"

    writers = [latex_numbers if at in numeric else latex_text for at in range(len(table.headings))]
    rows = [[write(text) for write, text in zip(writers, row, strict=True)] for row in table.rows]
    alignment = "".join("r" if at in numeric else "l" for at in range(len(table.headings)))
    lines = [f"% A caption: {latex_prose(caption)}", _RULES, r"\noindent\sbox0{\setlength{\tabcolsep}{4pt}%"]
    lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    lines += [line(list(map(latex_prose, table.headings))), r"\midrule", *map(line, rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}%", _FITTED, ""]).encode()

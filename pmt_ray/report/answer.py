"""What the results of `estimate` and `compare` share: how they look as text, in a notebook and as JSON."""

import html
import json
import math
from dataclasses import dataclass, field, fields

from pmt_ray.report.words import digits_to_tell_apart, span


@dataclass(frozen=True, repr=False, kw_only=True)
class Answer:
    notes: list[str]  # how the rewards were read, and then any warnings
    _warnings: int = field(compare=False)  # how many of the notes are warnings

    def _lines(self) -> dict[str, str]:
        raise NotImplementedError

    def _labelled_notes(self) -> list[tuple[str, str]]:
        plain = len(self.notes) - self._warnings
        return [("Note" if at < plain else "Warning", note) for at, note in enumerate(self.notes)]

    def __repr__(self) -> str:
        lines = [f"{label + ':':<12} {text}" for label, text in self._lines().items()]
        return "\n".join([*lines, *(f"{label}: {note}" for label, note in self._labelled_notes())])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        rows = (f"<tr><th {left}>{label}</th><td {left}>{text}</td></tr>" for label, text in self._lines().items())
        notes = (f"<p><b>{label}:</b> {html.escape(note)}</p>" for label, note in self._labelled_notes())
        return f"<table>{''.join(rows)}</table>{''.join(notes)}"


def json_of(answer: Answer) -> str:
    """Every public attribute. What is infinite is null, and a note says why."""
    names = sorted((one.name for one in fields(answer) if one.name[0] != "_"), key="notes".__eq__)
    values = {name: getattr(answer, name) for name in names}
    return json.dumps({name: None if value in (math.inf, -math.inf) else value for name, value in values.items()})


def with_interval(value: float, low: float, high: float, unit: str) -> str:
    write = digits_to_tell_apart(value, low, high)
    return f"{write(value)} {unit} (95% interval: {span(low, high, write)})"

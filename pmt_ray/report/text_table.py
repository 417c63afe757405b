"""A study's settings as text, and tables of them for the page and for the terminal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandas.api.types import is_float, is_integer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from pmt_ray.envs.schedules import EVERY_EPISODE
from pmt_ray.keys import Key

MOST_ROWS = 24
_LONGEST_LABEL = 40
_HEADINGS = {"tau": "τ", "num_tasks": "|Z|", "rel_error": "rel. error", "absolute_error": "ε"}
_HEADINGS |= {"nu": "ν", "num_states": "|S|"}


def heading(key: str) -> str:
    return _HEADINGS.get(key, key)


def setting(key: str, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if key in ("rel_error", "precision"):
        return f"{100 * value:g}%"
    if key == "absolute_error":
        return f"{value:g}"
    if key == "tau" and value == EVERY_EPISODE:
        return "episode"
    return f"{value:,.10g}" if key != "seed" and (is_integer(value) or is_float(value)) else str(value)


def describe(row: Mapping[str, Any], keys: Iterable[str]) -> str:
    """For example "zoo:ppo, τ = 1,000"."""
    speak_for_themselves = ("run", "policy", "learner", "agent", "family", "world", "switching", "on_return")
    return ", ".join(
        setting(key, row[key]) if key in speak_for_themselves else f"{heading(key)} = {setting(key, row[key])}"
        for key in keys
        if not pd.isna(row[key])
    )


def fixed_settings(cells: pd.DataFrame, keys: Iterable[str], declared: Mapping[str, Key]) -> dict[str, str]:
    """The keys that are not swept, for a page's head. One that differs as another does names that other's values."""
    settings = {}
    for key in cells[list(keys)].dropna(axis=1, how="all"):
        given = cells.dropna(subset=key)
        texts = [setting(key, value) for value in given[key]]
        if len(set(texts)) > 1 and (leader := declared[key].goes_with):
            texts = list(map("{} ({})".format, texts, given[leader]))
        settings[heading(key)] = ", ".join(dict.fromkeys(texts))
    return settings


def short_task_lists(lists: Iterable[str]) -> dict[str, str]:
    """A short label for each list of tasks that needs one, where cells differ in their tasks.

    If others only leave tasks out of the longest list, it is "all" and they are, for example, "all but Ant". Any other
    long list is, for example, "Pong and 6 more", or "list 2" if that would be long or would not tell it apart.
    """
    lists = list(dict.fromkeys(lists))
    if len(lists) < 2:
        return {}
    labels = {} if "all" in lists else _by_what_they_lack(lists)
    long = [each for each in lists if each not in labels and len(each) > _LONGEST_LABEL]
    names = [f"{first} and {len(rest):,} more" if rest else first for first, *rest in map(tasks_in, long)]
    if len(set(names)) < len(names) or any(len(name) > _LONGEST_LABEL for name in names):
        names = [f"list {number + 1}" for number in range(len(long))]
    return labels | dict(zip(long, names, strict=True))


def _by_what_they_lack(lists: list[str]) -> dict[str, str]:
    whole, *others = sorted(lists, key=len, reverse=True)
    tasks, labels = tasks_in(whole), {}
    for other in others:
        own = tasks_in(other)
        label = f"all but {', '.join(task for task in tasks if task not in own)}"
        if [task for task in tasks if task in own] == own and len(label) < min(len(other), _LONGEST_LABEL):
            labels[other] = label
    return {whole: "all", **labels} if labels else {}


def tasks_in(text: str) -> list[str]:
    """The names in a list of tasks. A comma within brackets, as in "Hopper(gravity=2, mass=2)", parts no tasks."""
    tasks: list[str] = []
    for part in text.split(", "):
        if tasks and tasks[-1].count("(") > tasks[-1].count(")"):
            tasks[-1] += f", {part}"
        else:
            tasks.append(part)
    return tasks


def with_whole_lists(name: str, labels: Mapping[str, str]) -> str:
    """A name from `describe`, with a list of tasks in place of its label from `short_task_lists`."""
    for tasks, label in sorted(labels.items(), key=lambda pair: -len(pair[1])):
        if f"tasks = {label}, " in f"{name}, ":
            return name.replace(f"tasks = {label}", f"tasks = {tasks}", 1)
    return name


def spelt_out(labels: Mapping[str, str]) -> dict[str, str]:
    """The lists of `short_task_lists` under headings such as "tasks = all". An "all but" needs no spelling out."""
    return {f"tasks = {label}": tasks for tasks, label in labels.items() if not label.startswith("all but ")}


@dataclass(frozen=True)
class TextTable:
    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, frame: pd.DataFrame, keys: list[str], measures: Mapping[str, list[str]]) -> "TextTable":
        """The settings `keys` of each row of `frame`, then `measures`."""
        columns = {heading(key): [setting(key, value) for value in frame[key]] for key in keys} | dict(measures)
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def print_table(content: TextTable, what: str = "cells") -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # A log has no edge to fold at.
    columns = [Column(heading, justify="right", overflow="fold") for heading in content.headings]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in content.rows[:MOST_ROWS]:
        table.add_row(*row)
    console.print(table)
    if len(content.rows) > MOST_ROWS:
        print(f"... and {len(content.rows) - MOST_ROWS} more {what}\n")


def print_labels(meanings: Mapping[str, str]) -> None:
    """Under a table, what its short labels stand for."""
    for label, meaning in meanings.items():
        print(f"{label}: {meaning}")


def print_warnings(texts: Iterable[str]) -> None:
    for text in texts:
        print(f"Warning: {text}")

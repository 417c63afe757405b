"""Warnings about a task under a policy, told once for all the tasks and policies that they hold for."""

import re
from collections.abc import Iterable

from pmt_ray.report.words import listed

_MOST_NAMED = 8


def merged(warnings: Iterable[tuple[str, str, str]]) -> list[str]:
    """Of warnings that differ only in their task, their policy and their numbers, the first names the others.

    Each is given as the label of its task, the name of its policy, and its text.
    """
    alike: dict[str, dict[str, tuple[str, str]]] = {}
    for task, policy, text in warnings:
        names = "|".join(map(re.escape, sorted((task, policy), key=len, reverse=True)))
        form = re.sub(rf"(?<!\w)({names})(?!\w)|(?<= )-?\d[\d.,]*(e[-+]\d+)?(?!\w)", "", text)
        alike.setdefault(form, {}).setdefault(text, (task, policy))
    return list(map(_as_one, alike.values()))


def _as_one(players: dict[str, tuple[str, str]]) -> str:
    """`players` has the task and the policy of each text."""
    (text, first), *rest = players.items()
    others = [task if policy == first[1] else f"{task} under {policy}" for _, (task, policy) in rest]
    if not others:
        return text
    where = " The run's manifest has them all, under agents." * (len(set(others)) > _MOST_NAMED)
    return f"{text} The same goes for: {listed(others, _MOST_NAMED)}.{where}"

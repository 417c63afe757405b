"""Failures that are told to the user as a message, with no traceback of ours."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The error that is raised for input that cannot be used. Its message names the cause and the fix."""


class RunError(RuntimeError):
    """A valid study that could not be finished, for example because an environment raised."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(str(word).lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."

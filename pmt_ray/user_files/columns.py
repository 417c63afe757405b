"""Which column of a table holds the rewards."""

from collections.abc import Collection, Iterable

from pmt_ray.errors import InputError

_MOST_LISTED = 12
_COUNTERS = ("step", "steps", "timestep", "timesteps", "episode", "time")


def is_wanted(name: str, column: str | None) -> bool:
    """Whether `name` is the one that --column gives or, without it, a usual name for rewards. Case is ignored."""
    return name.strip().casefold() in (("reward", "rewards") if column is None else (column.strip().casefold(),))


def choose_column(names: list[str], column: str | None, index_names: Collection[object], flag: str = "--column") -> int:
    """The position of the column that `column` names or, without it, of the rewards.

    A table's only column needs no name. Its row labels, `index_names`, do not count as columns for that.
    """
    matches = [at for at, name in enumerate(names) if name == column]
    matches = matches or [at for at, name in enumerate(names) if is_wanted(name, column)]
    if not matches and column is None:
        matches = [at for at, name in enumerate(names) if name not in index_names]
        if len(matches) == 1 and (name := names[matches[0]]).lower() in _COUNTERS:
            raise InputError(f"its only column is {name!r}. Save the rewards too, or give --column to read it anyway.")
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(map(repr, names[:_MOST_LISTED])) + ", ..." * (len(names) > _MOST_LISTED)
    if len({names[at] for at in matches}) == 1:
        raise InputError(f"{len(matches)} columns are named {names[matches[0]]!r}. Rename all but one.")
    problem = "it is not clear which column holds the rewards" if column is None else f"no one column is {column!r}"
    raise InputError(f"{problem}. Give {flag} with one of: {listed}.")


def is_monitor(names: Iterable[str]) -> bool:
    """Whether these are the columns of Stable-Baselines3's Monitor: each episode's return, length and time."""
    return {"r", "l", "t"} <= {name.lower() for name in names}

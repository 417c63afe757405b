"""Refusing a study that is small as written, but endless or vast once each alias is spelled out."""

from typing import Any

import yaml

from pmt_ray.errors import InputError

DEEPEST = 100
TOO_DEEP = f"lists and mappings are nested over {DEEPEST} deep. Flatten them, or give the data as a file in kwargs."
_MOST_REPEATED = 2 * 10**6  # The largest switching matrix may repeat one row, and has half as many.
_LETTERS_IN_A_VALUE = 20


def check_nesting(study: Any) -> None:
    """Refuse a YAML node or a Python value that holds itself, is too deep, or repeats too much.

    A part that stands in many places is walked only once.
    """
    # By id: the size and the height of each part, or None while it is being walked.
    measured: dict[int, tuple[int, int] | None] = {}
    repeated = 0

    def measure(part: Any, depth: int) -> tuple[int, int]:
        nonlocal repeated
        if isinstance(part, int | float):
            return 1, 0
        if id(part) in measured:
            if (known := measured[id(part)]) is None:
                raise InputError("a list or a mapping holds itself. Move the alias out of what its anchor names.")
            repeated += known[0] - 1
        elif depth > DEEPEST:
            raise InputError(TOO_DEEP)
        else:
            measured[id(part)] = None
            inner = [measure(each, depth + 1) for each in _parts_of(part)]
            text = part.value if isinstance(part, yaml.Node) else part
            own = 1 + (len(text) // _LETTERS_IN_A_VALUE if isinstance(text, str) else 0)
            known = own + sum(size for size, _ in inner), max((height + 1 for _, height in inner), default=0)
            measured[id(part)] = known
        if depth + known[1] > DEEPEST:
            raise InputError(TOO_DEEP)
        if repeated > _MOST_REPEATED:
            raise InputError(
                f"aliases, or parts that stand in several places, repeat over {_MOST_REPEATED:,} values. "
                "Use fewer, or give the data as a file in kwargs."
            )
        return known

    measure(study, 0)


def _parts_of(part: Any) -> Any:
    if isinstance(part, yaml.MappingNode):
        return [node for pair in part.value for node in pair]
    if isinstance(part, yaml.SequenceNode):
        return part.value
    if isinstance(part, dict):
        return [*part, *part.values()]
    return part if isinstance(part, list | tuple | set) else []

"""Telling a policy's fault from its task's, once a step has failed."""

import itertools
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pmt_ray.errors import RunError
from pmt_ray.policies.protocol import Player

_POLICIES = Path(__file__).parent


@contextmanager
def blaming_the_policy(player: Player, label: str) -> Iterator[None]:
    """A context in which a shard's `RunError` names the policy first, if the policy raised it or gave a bad action."""
    try:
        yield
    except RunError as error:
        if (cause := error.__cause__) and (text := _fault_of(player, label, cause)):
            raise RunError(text) from cause
        raise


def _fault_of(player: Player, label: str, error: BaseException) -> str | None:
    told = traceback.TracebackException.from_exception(error)
    ours = list(itertools.takewhile(lambda frame: _POLICIES.parent in Path(frame.filename).parents, told.stack))
    in_policies = {frame.name for frame in ours if Path(frame.filename).parent == _POLICIES}
    del told.stack[: len(ours)]
    details = "".join(told.format()).rstrip()
    if "act" in in_policies and "fitted" not in in_policies:
        return f"The policy {player.source} raised an error on the task {label}:\n{details}"
    if not (strays := getattr(player.policy, "strays", ())):
        return None
    return (
        f"The policy {player.source} gave the action {strays[-1]!r}, which is not in the action space of the task "
        f"{label}, {player.task.action_space}. Have it return one action of that space. If it gives logits or "
        f"Q-values, return their argmax. This error followed:\n{details}"
    )

"""The rollout worker: a Ray actor that holds one `Shard`, stores its blocks, and tells the aggregator of them."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle
import ray

from pmt_ray.envs.constants import adopt
from pmt_ray.errors import InputError, RunError
from pmt_ray.policies.protocol import Player
from pmt_ray.rollout.aggregator import Receipt
from pmt_ray.rollout.errands import Errand, NotDivisible
from pmt_ray.rollout.lanes import Shard, load_compiled_code
from pmt_ray.rollout.outbox import Outbox
from pmt_ray.rollout.paces import Effort, effort_of
from pmt_ray.rollout.probe import Finding, Probe
from pmt_ray.rollout.process import prepare_process
from pmt_ray.rollout.store import Store


@dataclass(frozen=True)
class PlayerRef:
    """A player in the object store."""

    label: str
    pickled: ray.ObjectRef


@dataclass(frozen=True)
class Destination:
    """Where a worker's blocks go, and where their receipts go."""

    store: Store
    aggregator: Any
    brief: bytes


class Order(NamedTuple):
    """An errand as it is sent. A player or a destination that the worker already has is left out."""

    number: int
    errand: Errand
    seconds_between_calls: float
    player: PlayerRef | None
    destination: Destination | None


class Outcome(NamedTuple):
    effort: Effort
    visits: bytes | None = None
    divides: bool = True


class RolloutWorker:
    _destination: Destination

    def __init__(self, driver_path: Sequence[str]):
        prepare_process(driver_path)
        load_compiled_code()
        self._shard: Shard | None = None
        self._adopted: list[str] = []
        self._on_steps: Callable[[], None] | None = None

    def ready(self) -> str:
        """Its node's id. This returns once the actor has a CPU, so no job waits on one that never gets any."""
        return ray.get_runtime_context().get_node_id()

    def probe(self, probe: Probe, reference: PlayerRef) -> Finding:
        finding = probe.run(*self._take(reference), reference.label)
        return finding.with_warnings(
            f"runs with {change}. After an edit, reload that module." for change in self._adopted
        )

    def run(self, order: Order) -> Outcome:
        """Carry out an errand. This returns when its blocks are in the store, and the aggregator has counted them."""
        if order.player:
            self._take(order.player)
        self._destination = order.destination or self._destination
        courier = _Courier(order, self._destination, lambda: effort_of(self._shard) if self._shard else Effort())
        self._on_steps = courier.flush_if_due
        try:
            visits = order.errand.carry_out(self._shard, courier.outbox)
        except NotDivisible:
            return Outcome(courier.effort(), divides=False)
        except (InputError, RunError):
            with suppress(OSError):
                courier.outbox.flush()  # Finished blocks are kept.
            raise
        finally:
            self._on_steps = None
        courier.outbox.flush()
        return Outcome(courier.effort(), visits)

    def call(self, call: Callable[[], object]) -> None:
        call()

    def close(self) -> None:
        if self._shard is not None:
            self._shard.close()
            self._shard = None

    def _take(self, reference: PlayerRef) -> tuple[Shard, Player]:
        self.close()
        player = cloudpickle.loads(ray.get(reference.pickled))
        self._adopted = adopt(player.task.constants)
        self._shard = Shard(player, reference.label, self._count_steps)
        return self._shard, player

    def _count_steps(self, count: int) -> None:
        if self._on_steps:
            self._on_steps()


class _Courier:
    """Sends an errand's blocks and its progress, in few calls."""

    def __init__(self, order: Order, destination: Destination, reading: Callable[[], Effort]):
        self.outbox = Outbox(destination.store, self._send)
        self._order, self._destination, self._reading = order, destination, reading
        self._began, self._sent_at = reading(), time.monotonic()

    def effort(self) -> Effort:
        return self._reading().since(self._began)

    def flush_if_due(self) -> None:
        if time.monotonic() - self._sent_at > self._order.seconds_between_calls:
            self.outbox.flush()

    def _send(self, receipts: list[Receipt]) -> None:
        to = self._destination
        # A plain tuple, which the aggregator can read without importing any simulator.
        call = to.aggregator.add.remote(to.brief, receipts, self._order.number, tuple(self.effort()))
        if receipts:  # Waiting keeps them from piling up.
            ray.get(call)
        self._sent_at = time.monotonic()

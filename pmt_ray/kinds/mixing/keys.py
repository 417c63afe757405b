"""The keys of a mixing study, and the checks on how they fit together."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import StrictBool, model_validator

from pmt_ray.envs.schedules import switching_as_text
from pmt_ray.envs.switching_keys import told_apart
from pmt_ray.envs.task_entry import PolicyName
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.keys import Key, Keys, Seed
from pmt_ray.mixing.long_visits import TAUS_IN_A_LONG_VISIT
from pmt_ray.mixing.stretches import first_visits
from pmt_ray.mixing.visit_pool import MOST_POOL_STEPS, USUAL_POOL
from pmt_ray.policy_names import OR_NAMED, NamedPolicy, source_of
from pmt_ray.study.cost import refuse_over
from pmt_ray.study.measured_keys import MeasuredKeys
from pmt_ray.study.sweep import expand
from pmt_ray.values import whole, within

_PRECISION = within(0.005, 1, "such as 0.05 for ±5%")
_count_of_starts = whole(1, 10**6, "Write starts: all to use every step.")


def _starts(value: Any) -> int | str:
    try:
        return "all" if str(value).lower() == "all" else _count_of_starts(value)
    except ValueError as error:
        raise ValueError(f"{error} It takes a count, or all.") from None


def _of(method: str, meaning: str, check: Any, **more: Any) -> Key:
    """A key that the other method ignores, so that one study can hold cells of both."""
    return Key(meaning, check, goes_with="method", only_for=[method], **more)


class _PolicyKeys(Keys, frozen=True):
    policy: Annotated[
        PolicyName,
        OR_NAMED,
        Key(
            "The frozen policy to measure: `bundled`, `random`, `zoo:ALGO`, `sb3:PATH`, `rllib:PATH`, `onnx:PATH`, "
            "`python:MODULE:FACTORY` or `pickle:PATH`. Write `{name: ours, policy: ...}` to show it under a name",
            written_as=str | NamedPolicy,
        ),
    ] = "bundled"
    zoo_dir: Annotated[
        Path | None,
        Key(
            "The folder of `zoo:ALGO` agents. The default is `$PMT_ZOO_DIR`, or else the Hugging Face Hub",
            dtype="string",
        ),
    ] = None
    trust: Annotated[
        StrictBool, Key("Whether a policy's files may run code as they load. Set it only for files that you trust")
    ] = False
    actions: Annotated[
        str | None,
        Key(
            "Whether the policy takes its `greedy` action or a `sampled` one. Each kind of policy has its own default",
            ("greedy", "sampled"),
            goes_with="policy",
            dtype="string",
        ),
    ] = None
    device: Annotated[
        str,
        Key(
            "`cpu`, or `cuda` to run a CNN on a GPU. A `python:` policy can use `cuda` if its factory takes `device`",
            ("cpu", "cuda"),
        ),
    ] = "cpu"


class MixingCell(MeasuredKeys, _PolicyKeys, frozen=True):
    first_keys = """kind tasks policy zoo_dir trust actions device reward sticky tau num_tasks switching on_return
        horizon method rate_from starts pool precision budget rel_error epsilon seed seeds"""

    kind: Annotated[str, Key("The kind of study", ["mixing"])] = "mixing"
    method: Annotated[
        str,
        Key(
            "`direct` measures one long trace, as the paper's Algorithm 1 does. `resampled` stitches traces together "
            "from a pool of visits, and needs far fewer steps",
            ("direct", "resampled"),
        ),
    ] = "direct"
    rate_from: Annotated[
        str,
        _of(
            "direct",
            "Whether ρ is measured on a second, `independent` trace, or on the `same` one, which lowers t_ret",
            ("independent", "same"),
        ),
    ] = "independent"
    starts: Annotated[
        int | Literal["all"],
        _of("direct", "How many steps of the trace to start a running average from, or `all`", _starts),
    ] = 10_000
    horizon: Annotated[
        int, _of("direct", "The number of visits in a trace. The trace then has τ × `horizon` steps", whole(1, 10**7))
    ] = 1000
    pool: Annotated[
        int,
        _of(
            "resampled",
            "The number of visits to play of each task, at least 4. `precision` can add more",
            whole(4, 10**7),
            dtype="float64",
        ),
    ] = USUAL_POOL
    precision: Annotated[
        float | None,
        _of("resampled", "Adds visits until the 95% interval is within this share of t_ret, such as 0.05", _PRECISION),
    ] = None
    budget: Annotated[
        int,
        _of("resampled", "The most steps that one seed's pool may grow to", whole(1, MOST_POOL_STEPS), dtype="float64"),
    ] = 10**7
    probe: Annotated[
        str,
        Key(
            "Each task is first tested for visits that are copies or depend on each other. This says whether to "
            "`refuse` a task that fails, or only to `warn`",
            ("refuse", "warn"),
            decides="analysis",
            swept=False,
        ),
    ] = "refuse"
    seed: Seed = 0
    seeds: Annotated[
        int,
        Key(
            "How many times to repeat each measurement, with other random draws",
            whole(1, 10**4),
            swept=False,
            goes_with="method",
        ),
    ] = 3

    @model_validator(mode="after")
    def _resampling_holds(self) -> Self:
        if self.method == "direct":
            return self
        steps, long = self.steps_per_repeat, f" of {TAUS_IN_A_LONG_VISIT}τ" * (self.visit_steps > self.tau)
        pool = f"{self.first_pool:,} visits{long} to each task are {steps:,} steps"
        if steps > MOST_POOL_STEPS:
            raise ValueError(
                f"The pool is too large: {pool}, and the limit is {MOST_POOL_STEPS:,}. "
                "Lower tau or pool. pmt predict extrapolates a run to a longer tau."
            )
        if "budget" in self.model_fields_set and self.budget < steps:
            advice = ", or lower pool" if self.first_pool == self.pool else ". Under resume, no stream starts shorter"
            raise ValueError(f"budget: the first {pool}, which is over {self.budget:,}. Raise budget{advice}.")
        return self

    @property
    def grows(self) -> bool:
        """Whether its pool may grow: to meet a precision, or until its streams or its long visits are long enough."""
        return self.method == "resampled" and (self.precision is not None or self.resumes or self.problem.is_geometric)

    @classmethod
    def player_keys(cls) -> dict[str, Any]:
        """The later keys that change what a task pays or shows, with their defaults. `visit_length` changes neither."""
        return {name: default for name, default in cls.later_keys("rollouts").items() if name != "visit_length"}

    @property
    def policies(self) -> list[str]:
        """Its `policy`, and those that any of its tasks have of their own."""
        return [self.policy, *(task.policy for task in self.tasks if task.policy)]

    @property
    def resumes(self) -> bool:
        return self.on_return == "resume"

    @property
    def first_pool(self) -> int:
        """Visits to each task, before any growth."""
        return max(self.pool, first_visits(self.tau)) if self.resumes else self.pool

    @property
    def visit_steps(self) -> int:
        """The mean length of the visits that are rolled out."""
        has_long_visits = self.method == "resampled" and self.problem.is_geometric and not self.resumes
        return self.tau * (TAUS_IN_A_LONG_VISIT if has_long_visits else 1)

    @property
    def steps_per_repeat(self) -> int:
        return self.visits_per_repeat * self.visit_steps

    @property
    def visits_per_repeat(self) -> int:
        """The visits that one seed rolls out, before any pool grows."""
        if self.method == "resampled":
            return self.first_pool * self.size
        return self.horizon * (2 if self.rate_from == "independent" else 1)

    @property
    def num_starts(self) -> int:
        """How many starts to sample from a trace. None are sampled under `starts: all`, or from a pool."""
        if self.method == "resampled" or isinstance(self.starts, str):
            return 0
        return min(self.starts, self.tau * self.horizon)

    def columns(self) -> dict[str, Any]:
        return super().columns() | {
            "tasks": ", ".join(self.task_labels()),
            "policy": str(self.policy),
            "zoo_dir": self.zoo_dir and str(self.zoo_dir),
            "num_tasks": self.size,
            "switching": switching_as_text(self.switching),
            "starts": str(self.starts) if self.heeds("starts") else None,
            "budget": self.budget if self.grows and (self.precision or "budget" in self.model_fields_set) else None,
        }


def cells_of(keys: Mapping[str, Any]) -> list[MixingCell]:
    cells = told_apart(expand(keys, MixingCell, _identity))
    _refuse_shared_names(cells)
    _refuse_idle_precision(cells)
    _refuse_absurd(cells)
    return cells


def _identity(cell: MixingCell) -> str:
    return digest(cell.columns(), [task.model_dump() for task in cell.tasks], list(map(source_of, cell.policies)))


def _refuse_shared_names(cells: list[MixingCell]) -> None:
    """Tables and figures know a policy only by its name, and would join the two."""
    sources: dict[str, str] = {}
    for policy in (policy for cell in cells for policy in cell.policies):
        if (first := sources.setdefault(policy, source_of(policy))) != source_of(policy):
            raise InputError(
                f"policy: the name {policy!r} stands for both {first} and {source_of(policy)}. "
                "Give each policy a name of its own."
            )


def _refuse_idle_precision(cells: list[MixingCell]) -> None:
    """Direct cells ignore it, so a study of nothing else would silently not give what was asked."""
    if not any(cell.grows and cell.precision for cell in cells) and any(cell.precision for cell in cells):
        raise InputError("precision: only a pool can grow. Set method: resampled, or leave precision empty.")


def _refuse_absurd(cells: list[MixingCell]) -> None:
    """Refuse a study that could never finish. This needs no loading, so a slip of a few zeros is refused at once."""
    analysis = dict.fromkeys(name for name, key in MixingCell.declared().items() if key.decides == "analysis")
    distinct = {digest(cell.columns() | analysis): cell for cell in cells}.values()
    visits = [(cell, cell.seeds * cell.visits_per_repeat) for cell in distinct]
    length = ", ".join(sorted({"horizon" if cell.method == "direct" else "pool" for cell in cells}))
    refuse_over(sum(n * cell.visit_steps for cell, n in visits), 10**10, "environment steps", f"tau, {length} or seeds")
    refuse_over(sum(n for _, n in visits), 10**8, "visits", f"{length} or seeds")
    refuse_over(sum(cell.seeds * cell.num_starts for cell in distinct), 10**8, "sampled starts", "starts or seeds")
    refuse_over(sum(cell.seeds * cell.size for cell in cells), 10**6, "tasks over all cells and seeds", "seeds")

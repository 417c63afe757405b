"""One cell of a chain study: a grid world at q = q₀ + νΔq, and a policy. docs/chains.md describes the keys."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, PlainValidator, StrictBool, model_validator

from pmt_ray.chains.policies import POLICIES
from pmt_ray.envs.grid_model import check_model_size
from pmt_ray.envs.grid_spec import KEYS_OF_FAMILY, GridSpec
from pmt_ray.errors import InputError
from pmt_ray.study.sweep import expand
from pmt_ray.values import chance, explain, number, one_of, positive, refuse_unknown_keys, whole

_SCALABLE = ("size", "rooms", "exponent")
_MOST_WORLDS = 20_000


def _not_negative(value: Any) -> float:
    if (parsed := number(value)) < 0:
        raise ValueError(f"{parsed:g} is not allowed. Give 0 or more: a problem is only scaled up.")
    return parsed


def _scale(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise ValueError("give what grows with each unit of nu, as in scale: {size: 5}.")
    refuse_unknown_keys(value, _SCALABLE)
    return {key: rate for key in _SCALABLE if key in value and (rate := _not_negative(value[key]))}


def _total_variation(value: Any) -> float:
    if not 1e-10 <= (distance := number(value)) < 1:
        raise ValueError(f"{distance:g} is not allowed. Give a total variation from 1e-10 to under 1, such as 0.25.")
    return distance


def _as_text(keys: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} {value:g}" for key, value in keys.items())


class ChainCell(BaseModel, frozen=True):
    kind: Annotated[str, PlainValidator(one_of("chain"))]
    env: GridSpec
    scale: Annotated[dict[str, float], PlainValidator(_scale)] = {}
    nu: Annotated[float, PlainValidator(_not_negative)] = 0.0
    policy: Annotated[str, PlainValidator(one_of(*POLICIES))] = "optimal"
    exploration: Annotated[float, PlainValidator(chance)] = 0.1
    lazy: StrictBool = False
    smoothing: Annotated[float, PlainValidator(chance)] = 0.0
    epsilon: Annotated[float, PlainValidator(_total_variation)] = 0.25
    rel_error: Annotated[float, BeforeValidator(positive)] = 0.1
    backups: Annotated[int, PlainValidator(whole(1, 1000))] = 1
    seed: Annotated[int, PlainValidator(whole(0, 2**63 - 1))] = 0
    seeds: Annotated[int, PlainValidator(whole(1, 10**4))] = 3

    @model_validator(mode="after")
    def _can_be_scaled(self) -> Self:
        if self.nu and not self.scale:
            raise ValueError("nu: nothing grows with it. Add scale, as in scale: {size: 5}.")
        if self.scale and "nu" not in self.model_fields_set:
            raise ValueError("scale: it has no effect without nu. Add nu, as in nu: [0, 1, 2, 4].")
        if others := [key for key in self.scale if key not in KEYS_OF_FAMILY[self.env.family]]:
            raise ValueError(f"scale: {others[0]} does not apply to {self.env.family}. Remove it.")
        try:
            check_model_size(self.scaled)
        except ValueError as error:
            raise ValueError(f"env{f' at nu = {self.nu:g}' if self.nu else ''}: {explain(error)}") from None
        return self

    @property
    def scaled(self) -> GridSpec:
        grown = {key: round(getattr(self.env, key) + self.nu * rate, 9) for key, rate in self.scale.items()}
        return GridSpec.model_validate(self.env.columns() | grown)

    def columns(self) -> dict[str, Any]:
        """The keys as plain values. `env` is q₀ as text, and the columns of the scaled world follow it."""
        values = {key: getattr(self, key) for key in type(self).model_fields}
        sizes = {key: getattr(self.env, key) for key in _SCALABLE if key in KEYS_OF_FAMILY[self.env.family]}
        explores = self.policy == "epsilon_greedy"
        texts = {"env": _as_text(sizes), "scale": _as_text(self.scale)}
        return values | texts | {"exploration": self.exploration if explores else None} | self.scaled.columns()


def cells_of(keys: Mapping[str, Any]) -> list[ChainCell]:
    cells = expand(keys, ChainCell, identity=lambda cell: repr(cell.columns()))
    if "exploration" in keys and not any(cell.policy == "epsilon_greedy" for cell in cells):
        raise InputError("exploration: only policy: epsilon_greedy explores. Set that, or remove exploration.")
    if (worlds := sum(cell.seeds for cell in cells)) > _MOST_WORLDS:
        raise InputError(f"The study has {worlds:,} worlds to measure, and the limit is {_MOST_WORLDS:,}. Lower seeds.")
    return cells

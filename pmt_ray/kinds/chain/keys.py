"""The keys of a chain study. A cell is a grid world of the sizes q₀ + νΔq, and a policy."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import StrictBool, model_validator

from pmt_ray.chains.policies import POLICIES
from pmt_ray.envs.grid_model import check_model_size
from pmt_ray.envs.grid_spec import KEYS_OF_FAMILY, GridSpec
from pmt_ray.errors import InputError
from pmt_ray.keys import Key, Keys, Seed
from pmt_ray.study.cost import refuse_over
from pmt_ray.study.sweep import expand
from pmt_ray.values import chance, explain, positive, refuse_unknown_keys, whole, within

_SCALABLE = ("size", "rooms", "exponent")
_not_negative = within(0, math.inf, "as a problem is only scaled up")
_total_variation = within(1e-10, 1, "such as a total variation of 0.25", without=1)


def _scale(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise ValueError("give what grows with each unit of nu, as in scale: {size: 5}.")
    refuse_unknown_keys(value, _SCALABLE)
    return {key: rate for key in _SCALABLE if key in value and (rate := _not_negative(value[key]))}


def _as_text(keys: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} {value:g}" for key, value in keys.items())


class ChainCell(Keys, frozen=True):
    first_keys = "kind env scale nu policy exploration lazy smoothing epsilon rel_error backups seed seeds"

    kind: Annotated[str, Key("The kind of study, which is `chain`", ["chain"])]
    env: Annotated[GridSpec, Key("The grid world before it is scaled up: its `family` and its sizes")]
    scale: Annotated[
        dict[str, float],
        Key(
            "How the world grows: what each unit of `nu` adds to its `size`, `rooms` or `exponent`",
            _scale,
            dict[Literal[_SCALABLE], float],
        ),
    ] = {}
    nu: Annotated[
        float,
        Key("ν, how far the world is scaled up. Its size and its rooms must come out as whole numbers", _not_negative),
    ] = 0.0
    policy: Annotated[
        str, Key("The policy whose Markov chain is measured: `optimal`, `uniform` or `epsilon_greedy`", POLICIES)
    ] = "optimal"
    exploration: Annotated[
        float, Key("The chance of taking a random action", chance, goes_with="policy", only_for=["epsilon_greedy"])
    ] = 0.1
    lazy: Annotated[
        StrictBool, Key("Whether the chain stays put half of the time, as (P + I)/2. Such a chain is never periodic")
    ] = False
    smoothing: Annotated[
        float,
        Key(
            "A small number to add to every transition probability before renormalising, so that all states connect",
            chance,
        ),
    ] = 0.0
    epsilon: Annotated[
        float,
        Key(
            "How near its limit the state distribution must come, in total variation, for t_mix and the Cesàro time",
            _total_variation,
        ),
    ] = 0.25
    rel_error: Annotated[float, Key("The error allowed in t_ret, as a share of the reward rate ρ", positive)] = 0.1
    backups: Annotated[
        int,
        Key(
            "How many value backups come between two greedy steps, in the check of the paper's Corollary 4",
            whole(1, 1000),
        ),
    ] = 1
    seed: Seed = 0
    seeds: Annotated[
        int,
        Key(
            "How many sets of goals to draw for each world, up to 20,000 in the whole study",
            whole(1, 10**4),
            swept=False,
        ),
    ] = 3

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
        """`env` is q₀ as text, and the columns of the scaled world follow the keys."""
        sizes = {key: getattr(self.env, key) for key in _SCALABLE if key in KEYS_OF_FAMILY[self.env.family]}
        return super().columns() | {"env": _as_text(sizes), "scale": _as_text(self.scale)} | self.scaled.columns()


def cells_of(keys: Mapping[str, Any]) -> list[ChainCell]:
    cells = expand(keys, ChainCell, identity=lambda cell: repr(cell.columns()))
    if "exploration" in keys and not any(cell.policy == "epsilon_greedy" for cell in cells):
        raise InputError("exploration: only policy: epsilon_greedy explores. Set that, or remove exploration.")
    refuse_over(sum(cell.seeds for cell in cells), 20_000, "worlds to measure", "seeds")
    return cells

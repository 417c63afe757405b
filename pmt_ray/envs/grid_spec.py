"""Which grid world: a family and its sizes, as a study's `env` key or `gym.make` gives them."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import model_validator

from pmt_ray.keys import Key, Keys
from pmt_ray.values import one_of, refuse_unknown_keys, whole, within

KEYS_OF_FAMILY = {
    "spatial": ("size",),
    "bottleneck": ("size", "rooms", "switching"),
    "passive": ("size", "rooms", "exponent"),
}
# What a family does without being asked. Saying so is allowed, as the paper's tables do.
_FIXED: dict[str, dict[str, Any]] = {"spatial": {"rooms": 1}, "bottleneck": {}, "passive": {"switching": "cycle"}}
_DEFAULTS: dict[str, dict[str, Any]] = {"bottleneck": {"switching": "cycle"}, "passive": {"exponent": 2}}
_MOST_STATES = 10**15
_EXPONENT = within(1, 20, "as a room lasts 2·size^exponent steps")


class GridSpec(Keys, frozen=True):
    first_keys = "family size rooms switching exponent"

    family: Annotated[str, Key("The kind of world", KEYS_OF_FAMILY)]
    size: Annotated[int, Key("Sites along a room's edge", whole(2, 1000))] = 5
    rooms: Annotated[int, Key("The number of rooms", whole(1, 10**5))] = 4
    switching: Annotated[str | None, Key("The order of rooms", ("cycle", "random", "curricular"))] = None
    exponent: Annotated[float | None, Key("A passive room lasts 2·size^exponent steps", _EXPONENT)] = None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, values: Any) -> dict[str, Any]:
        if not isinstance(values, Mapping):
            raise ValueError("give a mapping, such as {family: bottleneck, size: 5, rooms: 4}.")
        refuse_unknown_keys(values, cls.model_fields)
        given = {key: value for key, value in values.items() if value is not None}
        if "family" not in given:
            raise ValueError(f"family is needed. Choose from: {', '.join(KEYS_OF_FAMILY)}.")
        family = one_of(*KEYS_OF_FAMILY)(given.pop("family"))
        for key, value in given.items():
            if key not in KEYS_OF_FAMILY[family] and str(value).lower() != str(_FIXED[family].get(key)):
                raise ValueError(f"{key} does not apply to {family}, which has {', '.join(KEYS_OF_FAMILY[family])}.")
        return _DEFAULTS.get(family, {}) | given | _FIXED[family] | {"family": family}

    @model_validator(mode="after")
    def _countable(self) -> Self:
        if self.switching == "curricular" and self.rooms > 2000:
            raise ValueError(f"{self.rooms:,} rooms are too many for curricular: the limit is 2,000.")
        if self.num_states > _MOST_STATES:
            raise ValueError(f"a room would last {self.tau:.3g} steps, which is too long. Lower exponent or size.")
        return self

    @property
    def tau(self) -> int | None:
        """How long a passive room lasts."""
        return None if self.exponent is None else round(2 * self.size**self.exponent)

    @property
    def turns(self) -> int:
        """The length of the order of rooms."""
        return self.rooms * (self.rooms + 1) // 2 if self.switching == "curricular" else self.rooms

    @property
    def num_observations(self) -> int:
        """The agent sees its room and its site."""
        return self.rooms * self.size**2

    @property
    def num_states(self) -> int:
        """With what the agent does not see: the place in the curriculum, or the clock."""
        return self.turns * (self.tau or 1) * self.size**2

"""A task's `physics`: factors that multiply a compiled MuJoCo model's numbers, as if its XML had been edited."""

import operator
import sys
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.interface import BadInterface

# Older versions of MuJoCo lack some of these.
_ARRAYS = {
    "friction": "geom_friction pair_friction flex_friction",
    "mass": "body_mass body_inertia",
    "damping": "dof_damping dof_dampingpoly tendon_damping tendon_dampingpoly actuator_damping actuator_dampingpoly "
    "flex_damping flex_edgedamping",
    "strength": "jnt_actfrcrange tendon_actfrcrange",
}


class ChangedPhysics(gym.Wrapper):
    """It multiplies the model's numbers once, and from then on only checks that nothing has undone that."""

    def __init__(self, env: gym.Env, factors: Mapping[str, float]):
        super().__init__(env)
        self._bare: Any = env.unwrapped
        self._model = model_of(env)
        parts = {name: _parts_of(self._model, name) for name in factors}
        for name, own in parts.items():
            for part in own:
                part *= factors[name]
        _derive_constants(self._model)
        self._watched = [(name, part, part.tobytes()) for name, own in parts.items() for part in own if part.size]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        first = self.env.reset(seed=seed, options=options)
        self._check()
        return first

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self._check()
        return outcome

    def _check(self) -> None:
        if self._bare.model is not self._model:
            raise self._lost("loads its model again")
        for name, part, content in self._watched:
            if part.tobytes() != content:
                raise self._lost(f"sets its model's {name} anew")

    def _lost(self, deed: str) -> BadInterface:
        return BadInterface(
            f"physics: {type(self._bare).__name__} or a wrapper {deed} as it runs, which would undo the factors. "
            "Remove physics, and make the change in its XML file or through its kwargs."
        )


def model_of(env: gym.Env) -> Any:
    """The environment's MjModel, or None if it is not a MuJoCo environment."""
    model = getattr(env.unwrapped, "model", None)
    mujoco = sys.modules.get("mujoco")  # It is slow to import, and whatever has one of its models has imported it.
    return model if mujoco and isinstance(model, mujoco.MjModel) else None


def has_any(model: Any, name: str) -> bool:
    """Whether a factor of this name has anything but zeros to multiply."""
    return any(part.any() for part in _parts_of(model, name))


def _parts_of(model: Any, name: str) -> list[NDArray]:
    """Views of the numbers that a factor multiplies."""
    if name == "gravity":
        return [model.opt.gravity]
    parts = [getattr(model, array) for array in _ARRAYS[name].split() if hasattr(model, array)]
    return parts + _forces_of(model) if name == "strength" else parts


def _forces_of(model: Any) -> list[NDArray]:
    """Views of the numbers that `strength` multiplies.

    A motor is made stronger by its gear. That would move a servo's target, so other actuators change their gains.
    """
    import mujoco

    are_motors = model.actuator_gaintype == mujoco.mjtGain.mjGAIN_FIXED.value
    are_motors &= model.actuator_biastype == mujoco.mjtBias.mjBIAS_NONE.value
    are_motors &= model.actuator_trntype != mujoco.mjtTrn.mjTRN_BODY.value  # Adhesion ignores its gear.
    if are_motors.all():
        return [model.actuator_gear]
    parts = []
    for row, is_motor in enumerate(are_motors):
        if is_motor:
            parts.append(model.actuator_gear[row])
        else:
            gain = _force_terms(mujoco.mjtGain, model.actuator_gaintype[row], model.actuator_gainprm[row])
            bias = _force_terms(mujoco.mjtBias, model.actuator_biastype[row], model.actuator_biasprm[row])
            parts += [gain, bias, model.actuator_forcerange[row]]
    return parts


def _force_terms(kinds: Callable[[int], Any], kind: int, parameters: NDArray) -> NDArray:
    """Those parameters of a gain or a bias to which the force is proportional."""
    name = kinds(int(kind)).name.partition("_")[2].lower()
    if name in ("none", "fixed", "affine"):
        return parameters[:3]
    if name == "muscle":  # A negative force is worked out from the scale, which comes next.
        return parameters[3:4] if parameters[2] < 0 else parameters[2:3]
    raise BadInterface(f"physics: strength cannot scale an actuator of the type {name}. Change it in the XML file.")


def _derive_constants(model: Any) -> None:
    """Work out again what MuJoCo derives from a model's numbers, as compiling an edited XML file would.

    The model's statistics need care: MuJoCo 3 overwrites even those that the XML set, and MuJoCo 4 leaves all stale.
    """
    import mujoco

    stat = model.stat
    kept = {name: np.array(getattr(stat, name)) for name in ("center", "extent", "meansize", "meaninertia", "meanmass")}
    derived = [name for name, mean in _means_of(model).items() if np.isclose(kept[name], mean, rtol=1e-9, atol=0)]
    mujoco.mj_setConst(model, mujoco.MjData(model))  # It overwrites the data that it is given.
    for name, value in kept.items():
        setattr(stat, name, _means_of(model)[name] if name in derived else value)


def _means_of(model: Any) -> dict[str, float]:
    """The mean inertia and mass, as of the last `mj_setConst`.

    The solver's tolerance follows the inertia, so that is summed in MuJoCo's order.
    """
    inertia = reduce(operator.add, model.dof_M0, 0.0) / max(1, model.nv)
    return {"meaninertia": inertia, "meanmass": model.body_subtreemass[0] / max(1, model.nbody - 1)}

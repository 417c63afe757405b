"""What needs a later Ray than the oldest that pmt-ray allows."""

from importlib.metadata import version

from pmt_ray.errors import InputError


def has_tokens() -> bool:
    return _is_at_least(2, 52)


def check_tokens() -> None:
    if not has_tokens():
        raise InputError(
            f"RAY_AUTH_MODE=token needs Ray 2.52 or later. Ray {version('ray')} ignores it, and runs code for anyone "
            "who can reach its ports. Upgrade Ray, or unset RAY_AUTH_MODE to do without a token."
        )


def check_rllib_ppo() -> None:
    if not _is_at_least(2, 56):
        raise InputError(
            f"Training with RLlib's PPO needs Ray 2.56 or later. In Ray {version('ray')} it learns wrong values, as if "
            "no reward could follow a time limit or the end of a batch. Upgrade Ray, or choose another learner."
        )


def _is_at_least(major: int, minor: int) -> bool:
    return tuple(map(int, version("ray").split(".")[:2])) >= (major, minor)

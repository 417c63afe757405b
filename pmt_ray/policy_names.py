"""How a policy source is written: its kind, the names that the kind needs, and a path."""

from dataclasses import dataclass

from pmt_ray.errors import InputError, suggest

ALGORITHMS = ("ppo", "a2c", "trpo", "dqn", "qrdqn", "sac", "td3", "ddpg", "tqc", "ars")
_FIXED = ("bundled", "random", *(f"zoo:{algorithm}" for algorithm in ALGORITHMS))
_OPEN = {
    "sb3": "sb3:PATH",
    "rllib": "rllib:PATH",
    "onnx": "onnx:PATH",
    "python": "python:MODULE:FACTORY",
    "pickle": "pickle:PATH",
}


@dataclass(frozen=True)
class Source:
    kind: str
    names: tuple[str, ...] = ()
    path: str = ""

    def __str__(self) -> str:
        return ":".join(filter(None, (self.kind, *self.names, self.path)))


def parse_source(text: str) -> Source:
    kind, _, rest = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if kind == "python":
        module, factory, path = [*rest.split(":", 2), "", ""][:3]
        if all(name.isidentifier() for name in (*module.split("."), factory)):
            return Source(kind, (module.removesuffix(".py"), factory), path)
    elif kind in _OPEN and rest:
        return Source(kind, path=rest)
    if kind in _OPEN:
        raise InputError(f"{text!r} is not a whole policy. Write {_OPEN[kind]}.")
    source = Source(kind, (rest.lower().replace("-", ""),) if rest else ())
    if str(source) not in _FIXED:
        if text.strip().lower().endswith(".onnx") and ":" not in text:
            raise InputError(f"{text!r} is not a whole policy. Write onnx:{text.strip()}.")
        choices = (*_FIXED, *_OPEN.values())
        hint = f"Choose from: {', '.join(choices)}." if kind == "zoo" else suggest(text, choices)
        raise InputError(f"{text!r} is not a known policy. {hint}")
    return source

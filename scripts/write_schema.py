"""Writes studies/study.schema.json. Its keys come from the package's models, and their meanings from the manual.

The schema is for an editor's hints. `pmt plan` also checks limits, and how keys fit together.
"""

import json
import re
from pathlib import Path

from pmt_ray.agents.reinforce.settings import BASELINES
from pmt_ray.agents.tabular.catalogue import BUILT_IN
from pmt_ray.chains.policies import POLICIES
from pmt_ray.envs.grid_spec import KEYS_OF_FAMILY
from pmt_ray.envs.schedules import RULES
from pmt_ray.study.chain.cell import ChainCell
from pmt_ray.study.mixing.cell import Cell as MixingCell
from pmt_ray.study.mixing.columns import KEYS_OF_METHOD
from pmt_ray.study.reinforce.cell import DEFAULTS
from pmt_ray.study.reinforce.cell import Cell as ReinforceCell
from pmt_ray.study.tabular.cell import Cell as TabularCell

ROOT = Path(__file__).parent.parent
PATH = ROOT / "studies/study.schema.json"
KINDS = {
    "mixing": (MixingCell, "study-file.md"),
    "chain": (ChainCell, "grid-worlds.md"),
    "tabular": (TabularCell, "tabular.md"),
    "reinforce": (ReinforceCell, "reinforce.md"),
}
NUMBER, TEXT, FLAG = {"$ref": "#/definitions/number"}, {"type": "string"}, {"type": "boolean"}
UNSWEPT = ("seeds", "tasks", "agents")


def either(*schemas):
    return {"anyOf": list(schemas)}


def words(*choices):
    return {"enum": list(choices)}


def swept(schema):
    return either(schema, {"type": "array", "items": schema, "minItems": 1})


def mapping(properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def not_numbers(kind):
    policy = {**TEXT, "examples": ["bundled", "random", "zoo:ppo", "sb3:PATH", "rllib:PATH", "python:MODULE:FACTORY"]}
    task = {"env": TEXT, "kwargs": {"type": "object"}, "policy": policy, "reward_scale": NUMBER, "name": TEXT}
    world = {"family": words(*KEYS_OF_FAMILY), "switching": words("cycle", "random", "curricular")}
    sizes = dict.fromkeys(("size", "rooms", "exponent"), NUMBER)
    env = mapping({key: swept(value) for key, value in (world | sizes).items()})
    agents = {
        name: either(mapping(dict.fromkeys(it.keys, swept(NUMBER))), words(False, None))
        for name, it in BUILT_IN.items()
    }
    return {
        "mixing": {
            "tasks": swept(either(TEXT, mapping(task))),
            "policy": policy,
            "zoo_dir": TEXT,
            "trust": FLAG,
            "actions": words("greedy", "sampled"),
            "device": words("cpu", "cuda"),
            "reward": words("clipped", "raw"),
            "switching": either(words(*RULES), mapping({"matrix": {"type": "array"}})),
            "on_return": words("reset", "resume"),
            "method": words(*KEYS_OF_METHOD),
            "rate_from": words("independent", "same"),
            "starts": either(NUMBER, words("all")),
        },
        "chain": {"env": env, "scale": mapping(sizes), "policy": words(*POLICIES), "lazy": FLAG},
        "tabular": {
            "env": env,
            "agents": swept(either(TEXT, {"type": "object", "properties": agents})),
            "scheduler": words("none", "asha"),
        },
        "reinforce": {
            "learner": words(*DEFAULTS),
            "switching": words(*RULES),
            "tau": either(NUMBER, words("episode")),
            "baseline": words(*BASELINES),
        },
    }[kind] | {"kind": words(kind)}


def keys_of(kind):
    model, page = KINDS[kind]
    manual, special, keys = (ROOT / "docs" / page).read_text(encoding="utf-8"), not_numbers(kind), {}
    for key, field in model.model_fields.items():
        meaning = re.search(rf"^\| `{key}` \|.* \| (.*) \|$", manual, re.MULTILINE)[1]
        value = special.get(key, NUMBER)
        value = either(value, {"type": "null"}) if field.default is None else value
        plain = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", meaning).replace("\\|", "|")
        keys[key] = {"description": plain, **(value if key in UNSWEPT else swept(value))}
    return keys


def study_of(kind):
    keys = {key: {"$ref": f"#/definitions/{kind}/properties/{key}"} for key in KINDS[kind][0].model_fields}
    include = {"description": "More cells, each as overrides", "type": "array", "items": {"properties": keys}}
    needed = [key for key, field in KINDS[kind][0].model_fields.items() if field.is_required()]
    named = {"properties": {"kind": {"const": kind}}, "required": [] if kind == "mixing" else ["kind"]}
    return {"if": named, "then": mapping(keys | {"include": include}) | {"required": needed}}


def schema():
    # An editor reads 10_000 as text.
    number = either({"type": "number"}, {"type": "string", "pattern": r"^-?[0-9][0-9_]*$"})
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A pmt-ray study",
        "type": "object",
        "properties": {"kind": words(*KINDS)},
        "allOf": list(map(study_of, KINDS)),
        "definitions": {"number": number} | {kind: {"properties": keys_of(kind)} for kind in KINDS},
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(schema(), ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")

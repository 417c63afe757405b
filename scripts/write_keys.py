"""Write what follows from the declarations of the study keys: their JSON Schema, and their tables in the manual.

The schema is for an editor's hints. `pmt plan` also checks limits, and how keys fit together.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from pmt_ray.kinds.table import KINDS, kind_named

ROOT = Path(__file__).parent.parent
SCHEMA = ROOT / "studies/study.schema.json"
# A table stands between these, in whichever page has them.
BEGIN, END = "<!-- The keys of kind: {}, written by `make keys` -->\n", "<!-- End of the keys -->"


class _ForEditors(GenerateJsonSchema):
    def int_schema(self, schema):
        # An editor reads 1e4 as a float, and 10_000 as text.
        return {"anyOf": [{"type": "number"}, {"type": "string", "pattern": r"^-?[0-9][0-9_]*$"}]}

    float_schema = int_schema

    def field_title_should_be_set(self, schema):
        return False


def schema_of(models):
    """`models` are the classes of the cells, by kind."""
    pairs = [(model, "validation") for model in models.values()]
    _, shared = models_json_schema(pairs, ref_template="#/definitions/{model}", schema_generator=_ForEditors)
    definitions, cases = shared["$defs"], []
    definitions.get("GridSpec", {}).pop("required", None)  # An entry of `include` may give only a part of `env`.
    for kind, model in models.items():
        place, cell = f"#/definitions/{model.__name__}", definitions[model.__name__]
        overrides = {"properties": {key: {"$ref": f"{place}/properties/{key}"} for key in cell["properties"]}}
        cell["properties"]["include"] = {"description": "Overrides that add cells", "type": "array", "items": overrides}
        named = {"properties": {"kind": {"const": kind}}, "required": [] if kind == "mixing" else ["kind"]}
        cases.append({"if": named, "then": {"$ref": place}})
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A pmt-ray study",
        "type": "object",
        "properties": {"kind": {"enum": list(models)}},
        "allOf": cases,
        "definitions": definitions,
    }


def table_of(model):
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for name in [*model.first_keys.split(), *model.later_keys()]:
        key, field = model.declared()[name], model.model_fields[name]
        default, meaning = "required" if field.is_required() else _written(field.default), key.meaning
        if isinstance(key.only_for, Mapping):
            default = ", ".join(f"{_written(value)} for `{owner}`" for owner, value in key.only_for.items())
        elif key.only_for:
            meaning = f"For `{key.goes_with}: {' or '.join(key.only_for)}`. {meaning}"
        meaning = meaning.replace("|", "\\|") + ("" if key.swept else ". It is not swept")
        rows.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join([*rows, "| `include` | | A list of overrides, each of which adds cells |"])


def _written(value):
    if isinstance(value, str | bool):
        return f"`{str(value).lower()}`"
    return f"{value:,.10g}" if isinstance(value, int | float) else ""


def files():
    """The text that each of them should have."""
    models = {kind: kind_named(kind).cell_type for kind in KINDS}
    texts = {SCHEMA: json.dumps(schema_of(models), ensure_ascii=False, separators=(",", ":")) + "\n"}
    for kind, model in models.items():
        begin = BEGIN.format(kind)
        (page,) = (page for page in ROOT.glob("docs/**/*.md") if begin in page.read_text(encoding="utf-8"))
        before, _, rest = page.read_text(encoding="utf-8").partition(begin)
        texts[page] = f"{before}{begin}\n{table_of(model)}\n\n{rest[rest.index(END) :]}"
    return texts


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")

"""A study, and reading its YAML file and the `--set` overrides of it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic

import yaml

from pmt_ray.errors import InputError
from pmt_ray.policy_names import parse_source
from pmt_ray.study.nesting import TOO_DEEP, check_nesting
from pmt_ray.study.sweep import CellT

_LARGEST_FILE = 1 << 20


def read_study(path: Path) -> dict[str, Any]:
    """The keys of a study file, as written. Their values are not checked yet."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a study's YAML file.") from None
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{path} is over 1 MB, which is too large for a study file.")
    study = _parse(content, str(path))
    if not isinstance(study, dict):
        raise InputError(f"{path} holds no study. It needs lines such as 'tasks: [Hopper, Ant]' and 'tau: 1000'.")
    return study


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """The keys that `--set KEY=VALUE` flags give. Each value is read as YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, as in --set 'tau=[1000, 3000]'.")
        overrides[key.strip()] = _parse(value, f"--set {key}")
    # A path on the command line is relative to the shell, not to the study file.
    if isinstance(overrides.get("zoo_dir"), str):
        overrides["zoo_dir"] = Path(overrides["zoo_dir"]).expanduser().absolute()
    for key in overrides.keys() & {"policy", "policy.policy"}:
        overrides[key] = _from_here(overrides[key])
    return overrides


def _from_here(policy: Any) -> Any:
    """The policy with its path, if it has one, made absolute from the working directory."""
    if isinstance(policy, list):
        return list(map(_from_here, policy))
    if isinstance(policy, dict) and "policy" in policy:
        return policy | {"policy": _from_here(policy["policy"])}
    with suppress(InputError):  # It is reported with its key when the cell is checked.
        if isinstance(policy, str) and (source := parse_source(policy)).path:
            return str(replace(source, path=str(Path(source.path).expanduser().absolute())))
    return policy


def _parse(content: bytes | str, origin: str) -> Any:
    try:
        return yaml.load(content, _StudyLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        opened = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        advice = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        if error.problem_mark and "\N{NO-BREAK SPACE}" in (error.problem_mark.buffer or ""):
            advice += " The text has no-break spaces, as pasted from a web page: replace them with plain ones."
        raise InputError(f"{origin}{line}: {error.problem}{opened}.{advice}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not readable text: {str(error).splitlines()[0]}. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{origin}: {TOO_DEEP}") from None
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    except ValueError as error:
        raise InputError(f"{origin} is not valid YAML: {error}.") from None


class _StudyLoader(yaml.SafeLoader):
    """Safe YAML without three traps of version 1.1: 1e4 as text, 0100 as octal, and a repeated key that wins."""

    def construct_document(self, node: yaml.Node) -> Any:
        check_nesting(node)  # Merges multiply as they are constructed.
        return super().construct_document(node)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value} is given twice. Keep one", key.start_mark)
                seen.add(key.value)
        return node

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        digits = node.value.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdigit() else self.construct_yaml_int(node)


_StudyLoader.add_constructor("tag:yaml.org,2002:int", _StudyLoader.construct_decimal)
_StudyLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


@dataclass(frozen=True)
class Study(Generic[CellT]):
    """A study whose keys have been checked, and expanded into a cell for each combination of their values."""

    name: str
    folder: Path  # what its paths are relative to
    keys: dict[str, Any]  # as given, with overrides
    kind: str
    cells: list[CellT]

import ast
import re

from tests.conftest import ROOT

LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), re.MULTILINE)


def imports_of(package):
    nodes = [
        node for file in ROOT.glob(f"pmt_ray/{package}/**/*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    ]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {name.removeprefix("pmt_ray.").partition(".")[0] for name in names}


def test_a_package_imports_only_those_above_it_in_the_architecture():
    assert set(LAYERS) == {file.parent.name for file in ROOT.glob("pmt_ray/*/__init__.py")}
    for place, package in enumerate(LAYERS):
        assert imports_of(package) & {*LAYERS[place + 1 :], "api", "cli", "exact"} == set(), package


def test_ray_is_only_for_rollouts_studies_and_rllib():
    assert [package for package in LAYERS if "ray" in imports_of(package)] == ["policies", "agents", "rollout", "study"]

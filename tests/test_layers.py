import ast
import re
from functools import cache

from pmt_ray.kinds.table import KINDS
from tests.conftest import ROOT

ARCHITECTURE = (ROOT / "docs/methods/architecture.md").read_text(encoding="utf-8")
LAYERS = re.findall(r"^\| `(\w+)/` \|", ARCHITECTURE, re.MULTILINE)


@cache
def sources():
    files = (file for file in sorted(ROOT.glob("pmt_ray/**/*.py")) if "examples" not in file.parts)
    return {str(file.relative_to(ROOT / "pmt_ray")): ast.parse(file.read_bytes()) for file in files}


def imported(nodes):
    nodes = list(nodes)
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    return names | {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}


@cache
def imports_of(folder):
    trees = [tree for file, tree in sources().items() if file.startswith(f"{folder}/")]
    return {name.removeprefix("pmt_ray.") for tree in trees for name in imported(ast.walk(tree))}


def packages_of(folder):
    return {name.partition(".")[0] for name in imports_of(folder)}


def test_a_package_imports_only_those_above_it_in_the_architecture():
    assert set(LAYERS) == {file.parent.name for file in ROOT.glob("pmt_ray/*/__init__.py")}
    for place, package in enumerate(LAYERS[:-1]):
        assert packages_of(package) & {*LAYERS[place + 1 :], "api", "exact", "in_process", "logs", "sb3"} == set(), (
            package
        )


def test_ray_is_only_for_rollouts_studies_and_rllib():
    users = [package for package in LAYERS if "ray" in packages_of(package)]
    assert users == ["policies", "agents", "rollout", "study", "kinds"]
    assert [kind for kind in KINDS if "ray" in packages_of(f"kinds/{kind}")] == ["tabular"], "for its ASHA scheduler"


def test_no_kind_imports_another():
    assert set(KINDS) == {file.parent.name for file in ROOT.glob("pmt_ray/kinds/*/kind.py")}
    for kind in KINDS:
        folders = {name.split(".")[1] for name in imports_of(f"kinds/{kind}") if name.startswith("kinds.")}
        assert folders - {"opened"} == {kind, "table"}


def test_the_mathematics_needs_no_ray_torch_pandas_or_drawing():
    assert (packages_of("mixing") | packages_of("chains")) & {"ray", "torch", "pandas", "matplotlib"} == set()


def test_stepping_a_block_and_loading_a_kind_import_no_ray_matplotlib_or_mujoco():
    files, libraries = ["rollout/jobs.py", *(f"kinds/{kind}/kind.py" for kind in KINDS)], set()
    for file in files:  # It grows as it is read.
        for name in imported(sources()[file].body):
            path = f"{name.removeprefix('pmt_ray.').replace('.', '/')}.py"
            files += [path] * (path in sources() and path not in files)
            libraries.add(name.partition(".")[0])
    assert {"gymnasium", "mujoco", "ray", "matplotlib", "torch"} & libraries == {"gymnasium"}


def test_no_module_needs_rays_private_parts_to_load():
    assert [file for file, tree in sources().items() if any(n.startswith("ray._") for n in imported(tree.body))] == []


def test_only_the_table_of_kinds_the_public_names_and_users_modules_are_imported_by_string():
    users = [file for file, tree in sources().items() if "import_module" in ast.dump(tree)]
    assert users == ["__init__.py", "envs/modules.py", "kinds/table.py"]


def test_all_compiled_code_goes_through_one_decorator():
    assert [file for file, tree in sources().items() if "'njit'" in ast.dump(tree)] == ["compiled.py"]

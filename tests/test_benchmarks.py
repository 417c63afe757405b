from importlib import import_module

import pytest

from tests.conftest import ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("benchmarks/[a-z]*.py")))
def test_each_finds_what_it_imports(name):
    """Nothing else runs or type-checks them, so a rename in the package would go unnoticed."""
    assert import_module(f"benchmarks.{name}").__doc__

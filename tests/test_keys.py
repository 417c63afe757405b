"""A key that is added as a field, and nowhere else."""

from dataclasses import replace
from typing import Annotated

import jsonschema
import pandas as pd
import pytest

from pmt_ray import InputError
from pmt_ray.keys import Key
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.mixing.measures import cache_path
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.mixing.runner import _work_of
from pmt_ray.kinds.reinforce.keys import ReinforceCell
from pmt_ray.kinds.reinforce.plan import SeedBatch
from pmt_ray.kinds.table import KINDS, kind_named, load_study
from pmt_ray.study.sweep import expand
from pmt_ray.values import whole
from scripts.write_keys import schema_of, table_of

STUDY = {"tasks": ["CartPole"], "policy": "random", "tau": 5, "horizon": 4, "seeds": 1}


class Wider(MixingCell, frozen=True):
    delay: Annotated[int, Key("Steps of delay", whole(0, 9))] = 0
    trim: Annotated[int, Key("Starts to leave out", whole(0, 9), decides="analysis")] = 0
    spare: Annotated[int, Key("Spare visits", whole(0, 9), goes_with="method", only_for=["resampled"])] = 0


def names(model, **keys):
    plan = plan_study(replace(load_study(STUDY), cells=expand(STUDY | keys, model)))
    return {block.name for block in plan.blocks}, cache_path(_work_of(plan.cells[0]))


def test_it_is_swept_checked_and_recorded():
    columns = [cell.columns() for cell in expand(STUDY | {"delay": ["1", 2.0]}, Wider)]
    assert [(row["delay"], row["trim"], row["spare"]) for row in columns] == [(1, 0, None), (2, 0, None)]
    assert Wider.typed(pd.DataFrame(columns))["spare"].dtype == "float64"
    with pytest.raises(InputError, match=r"^delay: 10 is too large"):
        expand(STUDY | {"delay": 10}, Wider)


def test_it_changes_the_names_of_what_it_decides_and_no_others():
    blocks, result = names(MixingCell)
    assert names(Wider) == names(Wider, delay=0, spare=3) == (blocks, result)
    assert (names(Wider, delay=1)[0] & blocks, names(Wider, delay=1)[1] == result) == (set(), False)
    assert (names(Wider, trim=1)[0], names(Wider, trim=1)[1] == result) == (blocks, False)


def test_it_does_so_where_a_name_is_made_of_all_the_columns():
    class Clipped(ReinforceCell, frozen=True):
        clip: Annotated[int, Key("The largest gradient", whole(0, 9))] = 0

    cells = [ReinforceCell(num_tasks=2, tau=5), *(Clipped(num_tasks=2, tau=5, clip=clip) for clip in (0, 1))]
    before, default, given = (SeedBatch(cell, range(1)).path for cell in cells)
    assert before == default != given


def test_an_older_table_gets_its_default():
    row = Wider.with_later_keys(pd.DataFrame({"delay": [3]})).iloc[0].to_dict()
    switching = {"observe_task": False, "visit_length": "fixed", "signal": "reward"}
    assert row == {"delay": 3, "trim": 0, "spare": 0, "probe": "refuse"} | switching


def test_it_is_in_the_schema_and_the_manual():
    fits = jsonschema.Draft7Validator(schema_of({"mixing": Wider})).is_valid
    assert [fits(STUDY | keys) for keys in ({"delay": [1, 2]}, {"delay": "long"}, {"dealy": 1})] == [True, False, False]
    assert "| `spare` | 0 | For `method: resampled`. Spare visits |" in table_of(Wider)


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_of_a_cell_is_declared(kind):
    cell = kind_named(kind).cell_type
    assert list(cell.declared()) == list(cell.model_fields)

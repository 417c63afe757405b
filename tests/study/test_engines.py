import pandas as pd
import pytest

from pmt_ray import InputError
from tests.cluster.rig import assert_same_results
from tests.golden.runs import STUDIES, cached_files
from tests.kinds.mixing.rate_envs import pulls, task


@pytest.mark.parametrize("study", STUDIES, ids=lambda path: path.stem)
def test_this_process_and_ray_give_the_same_run_to_the_bit(study, measure, measure_on_ray, tmp_path):
    here, there = measure(study, tmp_path / "here"), measure_on_ray(study, tmp_path / "there")
    assert cached_files(tmp_path / "here") == cached_files(tmp_path / "there")
    assert_same_results(here.path, there.path)


def test_comparisons_that_are_many_enough_for_workers_are_the_same_on_ray(measure, measure_on_ray, tmp_path):
    study = {"tasks": [task("Lever", mean=1, noise=1, gain=1)], "policy": [pulls(0), pulls(3)]}
    study |= {"tau": [10, 11, 12, 13], "horizon": 120, "starts": 20, "seeds": 1}
    here, there = measure(study, tmp_path / "here"), measure_on_ray(study, tmp_path / "there")
    assert len(here.tables["comparisons"]) == 4
    pd.testing.assert_frame_equal(there.tables["comparisons"], here.tables["comparisons"], check_exact=True)


def test_asha_is_refused_without_tune(measure, tmp_path):
    study = {"kind": "tabular", "env": {"family": "spatial"}, "agents": "q_learning", "scheduler": "asha"}
    with pytest.raises(InputError, match=r"^scheduler: only a study that runs on Ray"):
        measure(study, tmp_path)

import pytest

from pmt_ray import InputError
from tests.cluster.rig import assert_same_results
from tests.golden.runs import STUDIES, cached_files


@pytest.mark.parametrize("study", STUDIES, ids=lambda path: path.stem)
def test_this_process_and_ray_give_the_same_run_to_the_bit(study, measure, measure_on_ray, tmp_path):
    here, there = measure(study, tmp_path / "here"), measure_on_ray(study, tmp_path / "there")
    assert cached_files(tmp_path / "here") == cached_files(tmp_path / "there")
    assert_same_results(here.path, there.path)


def test_asha_is_refused_without_tune(measure, tmp_path):
    study = {"kind": "tabular", "env": {"family": "spatial"}, "agents": "q_learning", "scheduler": "asha"}
    with pytest.raises(InputError, match=r"^scheduler: only a study that runs on Ray"):
        measure(study, tmp_path)

import pytest

from pmt_ray.storage import Folder
from pmt_ray.study.trial_times import TrialTimes
from pmt_ray.study.trials import run_trials


def test_the_time_left_is_that_of_the_long_trial_and_not_of_the_many_short_ones():
    now = 0
    times = TrialTimes([1, 1, 100, 1, 0], lambda: now)
    assert (times.order(2), times.order(1)) == ([2, 0, 1, 3, 4], [0, 1, 2, 3, 4])
    times.start(2)
    times.start(0)
    assert times.seconds_left() is None
    now = 3
    times.finish(0)
    assert times.seconds_left() == 297


def test_like_trials_share_the_workers_that_have_been_seen():
    now = 0
    times = TrialTimes([5] * 10, lambda: now)
    for trial in (0, 1):
        times.start(trial)
    now = 60
    for trial in (0, 1):
        times.finish(trial)
    assert times.seconds_left() == 4 * 60


@pytest.mark.slow
@pytest.mark.usefixtures("run_study")
def test_tune_is_given_the_longest_trial_first(tmp_path):
    told = []
    results = run_trials(
        Folder.at(tmp_path), [{}] * 3, lambda at: [{"at": at}], 2, lambda *both: told.append(both), costs=[1, 9, 5]
    )
    assert [result.metrics["at"] for result in results] == [1, 2, 0]
    assert told[-1] == (3, 0)

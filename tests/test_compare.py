import inspect
import math
import re

import numpy as np
import pytest
from scipy import stats

from pmt_ray import InputError, compare, estimate
from pmt_ray.cli import app
from pmt_ray.report.comparison import Comparison
from tests.drawn import bars_of, lines_of
from tests.synthetic_traces import Visits
from tests.test_estimate import strict_json

RNG = np.random.default_rng(0)
A, B = RNG.normal(2.1, 1, 20_000), RNG.normal(2, 2, 10_000)
RATES_A, RATES_B = np.array([1.8, 3.6, 4.4, 5.1, 0.4]), np.array([1.6, 3.7, 4.0, 5.0, 0.2])


def test_on_independent_steps_it_is_welchs_test():
    found, welch = compare(A, B), stats.ttest_ind(A, B, equal_var=False)
    assert (found.reward_rate_a, found.reward_rate_b) == pytest.approx((A.mean(), B.mean()))
    ends = welch.confidence_interval(2 * stats.norm.cdf(stats.t.ppf(0.975, 40)) - 1)
    assert (found.difference_low, found.difference_high) == pytest.approx(ends, abs=0.001)
    assert found.steps_needed == pytest.approx(3.84 * (1 + 4) / found.difference**2, rel=0.05)
    assert "A is ahead" in str(found)
    swapped = compare(B, A)
    assert (swapped.difference_low, swapped.difference_high) == (-found.difference_high, -found.difference_low)
    assert "B is ahead" in str(swapped)


def test_a_shared_schedule_cancels_when_paired():
    tasks = np.random.default_rng(0).integers(5, size=40_000).repeat(5)
    paired, apart = (compare(RATES_A[tasks], RATES_B[tasks], paired=is_so) for is_so in (True, False))
    assert paired.difference == pytest.approx(apart.difference)
    each = 3.84 * 5 / paired.difference**2
    assert paired.steps_needed == pytest.approx(each * np.var(RATES_A - RATES_B), rel=0.1)
    assert apart.steps_needed == pytest.approx(each * (RATES_A.var() + RATES_B.var()), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("kind", ["normal", "lognormal", "rare"])
def test_the_interval_covers(kind, paired):
    rng, process = np.random.default_rng(0), Visits(kind, 50, 10)
    found = [compare(3 * process(rng), process(rng), paired) for _ in range(120)]
    assert np.mean([one.difference_low <= 2 * process.rate <= one.difference_high for one in found]) >= 0.91


@pytest.mark.slow
def test_pairing_covers_where_what_is_left_of_the_tasks_is_faint():
    rng, gaps, covered = np.random.default_rng(0), np.array([0.1, 0.2, -0.1]), []
    for _ in range(400):
        a, b = gaps[rng.integers(3, size=50).repeat(100)] + rng.normal(size=5000), rng.normal(size=5000)
        found = compare(a, b, paired=True)
        covered.append(found.difference_low <= gaps.mean() <= found.difference_high)
    assert np.mean(covered) >= 0.93


def test_one_length_serves_for_both():
    assert compare([1, 2, 3], [2, 2, 5], episode_lengths=10).difference == pytest.approx(-0.1)


def test_each_side_has_its_own_warm_up():
    slow = A - 2 * (np.arange(len(A)) < 2000)
    found = compare(slow, B)
    assert (found.warm_up_a, found.warm_up_b) == (estimate(slow).warm_up, 0)
    assert found.difference == estimate(slow).reward_rate - estimate(B).reward_rate
    assert found.notes[0].startswith("A: The first")


def test_a_side_that_never_settles_cannot_be_beaten():
    found = compare(A + 5, B + np.linspace(0, 2, len(B)))
    assert (found.steady, found.difference_low) == (False, -math.inf)
    assert found.notes[-1].startswith("B: The rewards never settle")
    assert "cannot tell them apart" in str(found)


def test_sides_that_never_differed_bound_nothing():
    for found in (compare(A, A, paired=True), compare(np.zeros(100), np.zeros(100))):
        assert (found.difference_low, found.difference, found.difference_high) == (-math.inf, 0, math.inf)
        assert found.steps_needed == math.inf


def test_paired_episode_logs_are_compared_for_as_long_as_both_last():
    found = compare([20, 30, 99], [5, 10], paired=True, episode_lengths=([10, 10, 10], [5, 15]))
    assert (found.reward_rate_a, found.reward_rate_b, found.difference) == pytest.approx((2.5, 0.75, 1.75))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"paired": True}, "20,000 steps where B has one of 10,000"),
        ({"a": [B, B], "paired": True}, "A has 2 traces and B has 1"),
        ({"paired": "no"}, "paired: 'no' is not allowed"),
        ({"b": [1, math.nan]}, "^B: rewards: step 1 is nan"),
        ({"warm_up": 15_000}, "^B: warm_up: 15,000 leaves nothing"),
        ({"episode_lengths": np.ones(2)}, "give a pair"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(**{"a": A, "b": B} | arguments)


def test_frames_are_not_compared_with_steps(tmp_path):
    (tmp_path / "monitor.csv").write_text('#{"t_start": 1, "env_id": "PongNoFrameskip-v4"}\nr,l,t\n1,9,1\n3,8,2\n')
    with pytest.raises(InputError, match="A counts frames and B counts steps"):
        compare(tmp_path, B)


def test_the_command_prints_the_same_attributes_and_each_is_described(tmp_path, capsys):
    files = [str(tmp_path / "a.npy"), str(tmp_path / "b.csv")]
    np.save(files[0], A[: len(B)])
    np.savetxt(files[1], B)
    expected = compare(*files, paired=True)
    assert expected.difference == compare(A[: len(B)], B, paired=True).difference
    app(["compare", *files, "--paired"], standalone_mode=False)
    assert capsys.readouterr().out == f"{expected}\n"
    app(["compare", *files, "--paired", "--json"], standalone_mode=False)
    found = strict_json(capsys.readouterr().out)
    assert found == {name: getattr(expected, name) for name in vars(expected) if name[0] != "_"}
    described = re.findall(r"^ {4}(\w+)(?: \(.+?\))?: ", inspect.getdoc(Comparison), re.MULTILINE)
    assert sorted(described) == sorted(found)


def test_the_figure_shows_both_sides_and_the_interval():
    found = compare(A, B)
    over_time, gap = found.plot().axes
    assert [np.mean(line.get_data().values) for line in over_time.patches] == pytest.approx([2.1, 2], abs=0.05)
    assert lines_of(gap)[0].get_ydata() == [found.difference]
    assert tuple(bars_of(gap)[0][0]) == pytest.approx((found.difference_low, found.difference_high))

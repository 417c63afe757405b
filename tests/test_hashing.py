from types import SimpleNamespace

import numpy as np

from pmt_ray.hashing import digest


def test_equal_content_has_one_name():
    assert digest({"a": 1, (0, 1): [2.5]}) == digest({(0, 1): (2.5,), "a": 1})


def test_content_that_a_repr_hides_still_changes_the_name():
    grid = np.zeros(5000)
    before = digest(grid), digest(SimpleNamespace(grid=grid))
    grid[2500] = 1
    assert len({*before, digest(grid), digest(SimpleNamespace(grid=grid))}) == 4

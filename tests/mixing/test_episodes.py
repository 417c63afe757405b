import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pmt_ray.mixing.episodes import Episodes


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 5)), min_size=1, max_size=8), st.data())
def test_a_slice_equals_that_of_the_returns_spread_out(pairs, data):
    spread = [total / length for total, length in pairs for _ in range(length)]
    returns, lengths = np.transpose(pairs)
    episodes = Episodes(returns.astype(float), lengths)
    start = data.draw(st.integers(0, len(spread)))
    stop = data.draw(st.integers(start, len(spread) + 2))
    assert (len(episodes), episodes[start:stop].tolist()) == (len(spread), spread[start:stop])

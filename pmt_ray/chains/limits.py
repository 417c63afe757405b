"""What is too large to compute exactly."""

# Powers of the matrix are dense, and about thirty of them are held at once.
MOST_DENSE_STATES = 2500
MOST_HITTING_STATES = 5000
MOST_STATES = 10**6
MOST_TRANSITIONS = 5 * 10**7
# Multiplications that one measure may spend on stepping a sparse matrix.
MOST_STEPPING_WORK = 5 * 10**9


class Skipped(Exception):
    """A measure that cannot be given. The message says why, and states the limit."""


def skip_above(limit: int, states: int) -> None:
    if states > limit:
        raise Skipped(f"the chain has {states:,} states, and the limit is {limit:,}")

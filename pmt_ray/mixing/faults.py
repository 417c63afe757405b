"""Why a pool's numbers cannot be trusted, though its budget is spent. Its intervals are then open at both ends."""

STEADY = "steady"  # a stream with no fault
SHORT, UNSTEADY = "short", "unsteady"  # of a stream
CUT_SHORT = "cut short"  # of the long visits that stand for geometric ones
FAULTS = (CUT_SHORT, SHORT, UNSTEADY)

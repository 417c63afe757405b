"""How long a chain stays among its transient states, which every other measure leaves out."""

import numpy as np

from pmt_ray.chains.chain import Chain, Vector
from pmt_ray.chains.elimination import Elimination, elimination_order
from pmt_ray.chains.graph import class_labels, is_reachable
from pmt_ray.chains.measures import Measures


def add_absorption_time(result: Measures, chain: Chain, start: Vector | None, lazy: bool) -> None:
    """Put `absorption_time` among the measures, with a note if it is above 0."""
    result.put("absorption_time", lambda: (1 + lazy) * _absorption_time(chain, start))
    if steps := result.values["absorption_time"]:
        result.notes.append(
            f"absorption_time: from the worst start, it takes {steps:,.6g} steps on average to enter a recurrent "
            "class. t_mix and the other times do not count them."
        )


def _absorption_time(chain: Chain, start: Vector | None) -> float:
    """The expected steps until a recurrent class is entered, from the worst state that a run can reach."""
    if start is not None and not chain.jump:
        chain = chain.on(np.flatnonzero(is_reachable(chain, start)))
    if len(recurrent := np.flatnonzero(class_labels(chain) >= 0)) == len(chain):
        return 0.0
    return float(Elimination(chain, recurrent, elimination_order(chain)).until_fixed(np.ones(len(chain))).max())

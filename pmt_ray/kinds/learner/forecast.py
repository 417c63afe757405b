"""What a learner study will cost. The time is a rough guide, for small networks with their usual settings."""

from pmt_ray.kinds.learner.cell import Cell, Point
from pmt_ray.kinds.learner.plan import Plan
from pmt_ray.storage import Folder
from pmt_ray.study.cache import stored_paths
from pmt_ray.study.cost import Forecast, wall_seconds

# For a step of one environment, with its share of learning and of evaluation, on one 2 GHz core.
_MILLISECONDS = {"sac": 12, "tqc": 15, "crossq": 25, "td3": 7, "ddpg": 8, "qrdqn": 2, "recurrentppo": 8, "ars": 0.2}
_OTHER_MILLISECONDS = {"sb3": 1, "rllib": 4, "python": 0.05}
_REPORT_BYTES, _TRIAL_BYTES = 1_000_000, 300_000


def forecast(plan: Plan, folder: Folder, workers: int) -> tuple[int, Forecast]:
    """The number of trials, and their cost. One that several cells share counts once."""
    stored = stored_paths(folder)

    def by_path(cell: Cell, point: Point, repeats: range) -> dict[str, tuple[Cell, Point]]:
        return {cell.trial(point, repeat).path: (cell, point) for repeat in repeats}

    trials: dict[str, tuple[Cell, Point]] = {}
    for cell in plan.cells:
        for point in cell.points:
            trials |= by_path(cell, point, cell.tuning_repeats)
        # Which point will be reported is not known yet, unless its trials are there.
        candidates = (by_path(cell, point, range(cell.keys.seeds)) for point in cell.points)
        trials |= min(candidates, key=lambda paths: len(paths.keys() - stored))
    left = [trial for path, trial in trials.items() if path not in stored]
    return len(trials), Forecast(
        steps=sum(cell.keys.steps for cell, _ in trials.values()),
        steps_left=sum(cell.keys.steps for cell, _ in left),
        disk_bytes=_REPORT_BYTES + len(trials) * _TRIAL_BYTES,
        seconds=wall_seconds([seconds_of(*trial) for trial in left], workers),
    )


def seconds_of(cell: Cell, point: Point) -> float:
    """About how long one trial of this point takes."""
    library, _, name = cell.agent.algorithm.partition(":")
    # Parallel environments share each forward pass, and by default each update.
    return cell.keys.steps * _MILLISECONDS.get(name, _OTHER_MILLISECONDS[library]) / 1000 / point.count_envs**0.8

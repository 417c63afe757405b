"""What a learner study will cost. The time is a rough guide, for small networks with their usual settings."""

from pmt_ray.kinds.learner.cell import Cell, Point
from pmt_ray.kinds.learner.plan import Plan
from pmt_ray.storage import Folder
from pmt_ray.study.cost import Forecast, wall_seconds

# For a step of one environment, with its share of learning and of evaluation, on one 2 GHz core.
_MILLISECONDS = {"sac": 12, "tqc": 15, "crossq": 25, "td3": 7, "ddpg": 8, "qrdqn": 2, "recurrentppo": 8, "ars": 0.2}
_OTHER_MILLISECONDS = {"sb3": 1, "rllib": 4, "python": 0.05}
_REPORT_BYTES, _TRIAL_BYTES = 1_000_000, 300_000


def forecast(plan: Plan, folder: Folder, workers: int) -> Forecast:
    stored = {f"cells/{name}" for name in folder.entries("cells")}

    def unstored(cell: Cell, point: Point, repeats: range) -> list[tuple[Cell, Point]]:
        return [(cell, point) for repeat in repeats if cell.trial(point, repeat).path not in stored]

    left = [trial for cell in plan.cells for at in cell.points for trial in unstored(cell, at, cell.tuning_repeats)]
    for cell in plan.cells:  # Which point will be reported is not known yet, unless its trials are there.
        fewest = min((unstored(cell, point, range(cell.keys.seeds)) for point in cell.points), key=len)
        left += fewest
    trials = [cell.keys.count_trials(cell.agent) for cell in plan.cells]
    return Forecast(
        steps=sum(count * cell.keys.steps for count, cell in zip(trials, plan.cells, strict=True)),
        steps_left=sum(cell.keys.steps for cell, _ in left),
        disk_bytes=_REPORT_BYTES + sum(trials) * _TRIAL_BYTES,
        seconds=wall_seconds([_seconds(*trial) for trial in left], workers),
    )


def _seconds(cell: Cell, point: Point) -> float:
    library, _, name = cell.agent.algorithm.partition(":")
    # Parallel environments share each forward pass, and by default each update.
    return cell.keys.steps * _MILLISECONDS.get(name, _OTHER_MILLISECONDS[library]) / 1000 / point.count_envs**0.8

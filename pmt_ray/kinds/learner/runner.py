"""Running a learner study: the trials of any searches, those of the winners on fresh seeds, and then the tables."""

import math
import pickle
import statistics
import traceback
from collections.abc import Iterator, Sequence
from functools import partial

import cloudpickle

from pmt_ray.errors import InputError, RunError
from pmt_ray.kinds.learner.cell import Cell, Point
from pmt_ray.kinds.learner.doubts import doubts
from pmt_ray.kinds.learner.forecast import seconds_of
from pmt_ray.kinds.learner.plan import Plan
from pmt_ray.kinds.learner.tables import Finished, judged_by, tables_of
from pmt_ray.report.text_table import setting
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine, Row
from pmt_ray.study.stored_run import write_run

Wanted = tuple[int, Point, int]  # the number of a cell, a point of its grid, and a repeat


def carry_out(plan: Plan, engine: Engine) -> None:
    cells = list(enumerate(plan.cells))
    searched = [(at, point, repeat) for at, cell in cells for point in cell.points for repeat in cell.tuning_repeats]
    tuning = _finished(plan, searched, engine, "Searches", "searches") if searched else []
    winners = [_best(cell, [each for each in tuning if each.cell == at]) for at, cell in cells]
    reported = [(at, winners[at], repeat) for at, cell in cells for repeat in range(cell.keys.seeds)]
    results = _finished(plan, reported, engine, "Training", "tune")

    everything = {each.trial.name: each.stored for each in (*tuning, *results)}.values()
    seconds = {part: sum(stored["cpu_seconds"][part] for stored in everything) for part in ("training", "evaluation")}
    tables = tables_of(plan.cells, results, tuning)
    configs = [cell.columns(winners[at]) for at, cell in cells]
    warnings = doubts(plan.cells, results, engine.folder)
    write_run(engine.folder, plan.study, tables, cells=configs, cpu_seconds=seconds, warnings=warnings)


def _finished(plan: Plan, wanted: Sequence[Wanted], engine: Engine, title: str, experiment: str) -> list[Finished]:
    """The trials that are `wanted`, run as one experiment. Those that are stored only report."""
    folder, trials = engine.folder, [plan.cells[cell].trial(point, repeat) for cell, point, repeat in wanted]
    # Cells that differ only in their analysis share their trials.
    firsts = sorted({trial.name: place for place, trial in reversed(list(enumerate(trials)))}.values())
    left = {place for place in firsts if not trials[place].stored(folder)}
    costs = [seconds_of(plan.cells[wanted[place][0]], wanted[place][1]) * (place in left) for place in firsts]
    work = f"{len(left):,} to run" if left else "all stored already"
    engine.say(f"{plan.study.name}: {title.lower()}, {len(firsts):,} trial{'s' * (len(firsts) > 1)}, {work}.")
    configs = [_config(plan, *wanted[place]) for place in firsts]
    # A trial can import the user's modules only once it has begun, which is after its arguments are unpickled.
    pickled = cloudpickle.dumps([trials[place] for place in firsts])
    reports = partial(_reports, folder, pickled, configs)
    engine.run_trials(title, configs, reports, "trials", name=experiment, costs=costs)
    return [
        Finished(*each, trial, folder.read_json(trial.path), trial.times(folder))
        for each, trial in zip(wanted, trials, strict=True)
    ]


def _config(plan: Plan, cell: int, point: Point, repeat: int) -> Row:
    """A trial's keys, for Tune. Tune's `cell` is the number of the trial, so the cell's own is `results_cell`."""
    return plan.cells[cell].columns(point) | {"results_cell": cell, "repeat": repeat}


def _reports(folder: Folder, pickled: bytes, configs: Sequence[Row], number: int) -> Iterator[Row]:
    config = configs[number]
    who = f"The agent {config['agent']}, with {config['settings']} at τ = {setting('tau', config['tau'])},"
    try:
        yield from pickle.loads(pickled)[number].reports(folder)
    except InputError as error:
        raise InputError(f"{who} cannot go on: {error}") from error
    except OSError:
        raise
    except Exception as error:  # The user's code may raise anything, and its traceback is what they need.
        cause = str(error) if isinstance(error, RunError) else traceback.format_exc().rstrip()
        raise RunError(f"{who} failed:\n{cause}") from error


def _best(cell: Cell, tuning: Sequence[Finished]) -> Point:
    """The first point with the highest mean final score, of those that diverged on the fewest seeds."""
    score = judged_by(cell, tuning)

    def merit(point: Point) -> tuple[int, float]:
        finals = [each.final(score) for each in tuning if each.point is point]
        known = [final for final in finals if not math.isnan(final)]
        return len(known), statistics.fmean(known or [0])

    return max(cell.points, key=merit)

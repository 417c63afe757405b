"""The long-run t_ret of a policy at any τ, from a few whole episodes of each task.

Traces are played from episodes that are drawn again and again. A trace is seen only at some *points*: every step just
after a start, and ever more sparsely as that start recedes. Where many episodes lie between two points, their sum is
one normal draw. So the cost follows the number of visits, and hardly depends on τ.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.envs.schedules import IN_ROUNDS, draw_lengths
from pmt_ray.mixing.last_miss import pick_members
from pmt_ray.mixing.problem import Problem, cancels
from pmt_ray.mixing.return_times import last_above
from pmt_ray.mixing.rewards import read
from pmt_ray.mixing.stitching import ROUNDING, SPAN, Draw, Draws

# (Traces, points in a window): a rough look that finds the scale, and then the measurement.
_ROUGH, _FINE = (1, 16), (4, 400)
# The longest t_ret, in visits or in episodes that are drawn one by one, that takes about a second.
_MOST_DRAWS_TO_MIX = 50_000
# A trace plays each episode about this often, so that a rare one is not missed.
_PLAYS = 4


class _Tape(NamedTuple):
    """Every episode end to end, task by task."""

    sums: NDArray[np.float64]  # the reward before each step
    edges: NDArray[np.int64]  # the step at which each episode begins, and then the number of steps
    # The rest are for each task.
    firsts: NDArray[np.int64]
    counts: NDArray[np.int64]
    rates: NDArray[np.float64]
    lengths: NDArray[np.float64]  # the mean of its episodes
    length_spreads: NDArray[np.float64]
    reward_spreads: NDArray[np.float64]  # of an episode's return, less what its length earns at the task's rate
    fewest_skipped: NDArray[np.float64]  # episodes that one normal draw may stand for
    settling: NDArray[np.float64]  # steps after a skip, until the place within an episode is as it would have been


def t_ret_of_episodes(
    episodes: Sequence[Sequence[NDArray[np.float64]]],
    tau: int,
    resumes: bool,
    problem: Problem,
    seed: np.random.SeedSequence,
) -> float:
    """The mean t_ret over starts, if each task's episodes are drawn independently from `episodes[task]`.

    A visit lasts `tau` steps, on average if the problem is geometric, or one episode if `tau` is 0. It begins a fresh
    episode unless it `resumes`. The result is NaN if ε would be a share of a rate near zero, or if t_ret is too long to
    work out.
    """
    resets = tau > 0 and not resumes
    is_cut = resets and not _lengths_vary(tau, problem)
    tape = _tape_of([[rewards[:tau] for rewards in of_task] for of_task in episodes] if is_cut else episodes)
    visit_steps = np.full(problem.num_tasks, tau) if tau else tape.lengths
    mean_visit = problem.shares @ visit_steps
    drawn_in_a_visit = np.minimum(visit_steps, tape.settling + tape.fewest_skipped * tape.lengths) / tape.lengths
    most_visits = _MOST_DRAWS_TO_MIX / max(1, float(problem.shares @ drawn_in_a_visit))
    visits_to_play_all = (np.ceil(tape.counts * tape.lengths / visit_steps) / problem.shares).max()
    # However soon most starts settle, a trace must follow a walk to the ends of the list many times.
    visits_to_an_end = problem.num_tasks**2 / 2 if problem.switching == "walk" else 0
    visits_to_mix, t_ret = min(most_visits, max(1, _PLAYS * visits_to_play_all / SPAN, visits_to_an_end)), 1.0
    rng = np.random.default_rng(seed)
    for traces, points in (_ROUGH, _FINE):
        while True:
            # Not `seed.spawn`, which would change what the caller's seed gives next time.
            draws = Draws(problem, visits_to_mix, traces, np.random.SeedSequence(int(rng.integers(2**63))))
            t_ret = _mean_time(tape, tau, resets, draws, points, np.fmax(1, t_ret), rng)
            is_cut_off = t_ret > 2 * visits_to_mix * mean_visit
            if is_cut_off and visits_to_mix == most_visits:
                return math.nan
            visits_to_mix = min(most_visits, np.fmax(visits_to_mix, t_ret / mean_visit))
            if not is_cut_off:
                break
    return t_ret


def _lengths_vary(tau: int, problem: Problem) -> bool:
    return problem.is_geometric and tau > 1


def _tape_of(episodes: Sequence[Sequence[NDArray[np.float64]]]) -> _Tape:
    counts = np.array([len(of_task) for of_task in episodes])
    firsts, every = counts.cumsum() - counts, [rewards for of_task in episodes for rewards in of_task]
    edges = np.cumsum([0, *map(len, every)])
    sums = np.append(0, read(np.concatenate(every), 0, edges[-1]).cumsum())
    returns, lengths = np.diff(sums[edges]), np.diff(edges)

    def means(values: NDArray) -> NDArray[np.float64]:
        return np.add.reduceat(values, firsts) / counts

    mean_lengths = means(lengths)
    rates = means(returns) / mean_lengths
    squares = (returns - rates.repeat(counts) * lengths) ** 2
    spreads = np.sqrt([means((lengths - mean_lengths.repeat(counts)) ** 2), means(squares)])
    # Where one episode in N makes the variance, a window must hold several N for its sum to be normal.
    rarities = np.maximum.reduceat(squares, firsts) / np.maximum(means(squares), np.finfo(np.float64).tiny)
    fewest_skipped, settling = np.maximum(2, 8 * rarities / _FINE[1]), 3 * means(lengths**2) / mean_lengths
    return _Tape(sums, edges, firsts, counts, rates, mean_lengths, spreads[0], spreads[1], fewest_skipped, settling)


def _mean_time(
    tape: _Tape, tau: int, resets: bool, draws: Draws, points: int, expected: float, rng: np.random.Generator
) -> float:
    """The mean t_ret over the starts of `draws`, or NaN for a rate near zero. It is likely to be about `expected`."""
    problem, resumes = draws.problem, tau > 0 and not resets
    excess = np.zeros((2, problem.num_tasks))
    traces = []
    for draw in draws:
        openers, lengths, starts = _visits(tape, tau, problem, draw, rng)
        places = _long_run_places(tape, tau, problem, rng) if resumes else np.zeros(problem.num_tasks, np.int64)
        played = _play(tape, draw.schedule, openers, lengths, resumes, places, starts, points, expected, excess, rng)
        traces.append((starts, *played))
    if resets and _lengths_vary(tau, problem):
        rates, errors = _rates_if_cut_at_random(tape, tau)
    else:
        # Cutting episodes changes a task's rate. The traces are long enough to say by how much.
        rates = tape.rates + resets * excess[0] / np.maximum(1, excess[1])
        errors = tape.reward_spreads / tape.lengths / np.sqrt(np.maximum(1, tape.counts - 1))
    shares = problem.shares if tau else problem.shares * tape.lengths / (problem.shares @ tape.lengths)
    rate = float(shares @ rates)
    if problem.rel_error is not None and (rate == 0 or (cancels(rates, errors, shares) and _has_both_signs(tape))):
        return math.nan
    epsilon = problem.epsilon_at(rate) * (1 + ROUNDING)
    times = []
    for starts, steps, sums in traces:
        at_starts, centred, tilts = np.searchsorted(steps, starts), sums - rate * steps, epsilon * steps
        misses = [last_above(levels, levels[at_starts]) for levels in (centred - tilts, -centred - tilts)]
        times.append(steps[np.max([at_starts, *misses], axis=0)] - starts + 1)
    return float(np.mean(times))


def _rates_if_cut_at_random(tape: _Tape, tau: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each task's rate and its standard error, if any step restarts its episode at odds of 1 in τ.

    Step k of an episode is then played with the chance (1 − 1/τ)ᵏ, and counts by that much.
    """
    begins = tape.edges[:-1]
    chances = (1 - 1 / tau) ** (np.arange(tape.edges[-1]) - begins.repeat(np.diff(tape.edges)))
    returns, lengths = np.add.reduceat(chances * np.diff(tape.sums), begins), np.add.reduceat(chances, begins)
    steps = np.add.reduceat(lengths, tape.firsts)
    rates = np.add.reduceat(returns, tape.firsts) / steps
    squares = np.add.reduceat((returns - rates.repeat(tape.counts) * lengths) ** 2, tape.firsts)
    return rates, np.sqrt(squares * tape.counts / np.maximum(1, tape.counts - 1)) / steps


def _has_both_signs(tape: _Tape) -> bool:
    rewards = np.diff(tape.sums)
    return bool(rewards.min() < 0 < rewards.max())


def _visits(
    tape: _Tape, tau: int, problem: Problem, draw: Draw, rng: np.random.Generator
) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.int64]]:
    """Each visit's first episode, each visit's length, and the starts in steps."""
    openers = pick_members(draw.schedule, draw.ranks, tape.firsts, tape.counts)
    if _lengths_vary(tau, problem):
        lengths = draw_lengths(tau, len(openers), rng)
    else:
        lengths = np.full(len(openers), tau) if tau else np.diff(tape.edges)[openers]
    return openers, lengths, (draw.starts * lengths[: math.ceil(draw.starts[-1])].mean()).astype(np.int64)


def _long_run_places(tape: _Tape, tau: int, problem: Problem, rng: np.random.Generator) -> NDArray[np.int64]:
    """The step of the tape at which each task may have been left, long after the first visit."""
    # Lengths with a common factor keep a task in step with its visits, and in fixed rounds with the other tasks too.
    of_visits = 1 if _lengths_vary(tau, problem) else 0 if problem.switching in IN_ROUNDS else tau
    units = np.gcd(np.gcd.reduceat(np.diff(tape.edges), tape.firsts), of_visits)
    begins, ends = tape.edges[tape.firsts], tape.edges[tape.firsts + tape.counts]
    return begins + units * rng.integers((ends - begins) // units)


@compiled
def _gap(window: int, points: int, expected: float) -> float:
    """The steps to the next point: a share of the window, but more where few starts will have their last miss."""
    usual = max(expected / 2, window) / points
    return max(usual, min(usual * window / (8 * expected), window / _ROUGH[1]))


@compiled
def _play(
    tape: _Tape,
    schedule: NDArray,
    openers: NDArray,
    lengths: NDArray,
    resumes: bool,
    places: NDArray,
    starts: NDArray,
    points: int,
    expected: float,
    excess: NDArray,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray]:
    """The step of each point, and the reward up to it.

    Each task's reward beyond its rate, and its steps, are added to the two rows of `excess`.
    """
    sums, edges = tape.sums, tape.edges
    ends = edges[np.searchsorted(edges, places, side="right")]
    steps, totals = [0], [0.0]
    now = latest_start = passed = 0
    total, next_point, next_start = 0.0, starts[0], starts[0]
    for visit, task in enumerate(schedule):
        place, end = (places[task], ends[task]) if resumes else (edges[openers[visit]], edges[openers[visit] + 1])
        visit_end, before = now + lengths[visit], total
        while now < visit_end:
            if now >= next_point:
                while next_start <= now:
                    latest_start, passed = now, passed + 1
                    next_start = starts[passed] if passed < len(starts) else 2**62
                steps.append(now)
                totals.append(total)
                gap = _gap(now - latest_start, points, expected)
                # Uneven, so that points cannot keep in step with rewards that repeat.
                next_point = min(next_start, now + (1 if gap < 1 else int(1 + gap * (0.5 + rng.random()))))
            if place == end:
                room = min(visit_end, next_start) - now - tape.settling[task]
                skipped = min(room, next_point - now + tape.lengths[task]) // tape.lengths[task]
                if skipped >= tape.fewest_skipped[task]:
                    drawn = skipped * tape.lengths[task] + tape.length_spreads[task] * skipped**0.5 * rng.normal()
                    taken = round(min(max(drawn, skipped), room))
                    spread = tape.reward_spreads[task] * (taken / tape.lengths[task]) ** 0.5
                    now, total = now + taken, total + tape.rates[task] * taken + spread * rng.normal()
                    continue
                episode = tape.firsts[task] + int(rng.random() * tape.counts[task])
                place, end = edges[episode], edges[episode + 1]
            taken = min(end - place, visit_end - now, next_point - now)
            now, place, total = now + taken, place + taken, total + (sums[place + taken] - sums[place])
        places[task], ends[task] = place, end
        excess[0, task] += total - before - tape.rates[task] * lengths[visit]
        excess[1, task] += lengths[visit]
    return np.array(steps), np.array(totals)

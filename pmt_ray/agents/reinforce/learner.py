"""Episodic REINFORCE as one compiled loop, with replay from a reservoir of past episodes if asked."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.agents.reinforce.episodes import Tape, add_gradient, new_tape, play
from pmt_ray.agents.reinforce.moves import Places, places_in
from pmt_ray.agents.reinforce.network import initial_weights
from pmt_ray.agents.reinforce.rows import Matrix, new_matrix
from pmt_ray.agents.reinforce.settings import Course, Settings
from pmt_ray.compiled import compiled
from pmt_ray.envs.cube_tasks import Progression
from pmt_ray.hashing import generator

# Adam's constants (Kingma and Ba, 2015), as torch has them.
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
# Far below ε, and so without effect. The moments of a dead unit would otherwise decay into slow subnormal numbers.
_NEGLIGIBLE = np.float32(1e-16)
_ZERO = np.float32(0)


class Memory(NamedTuple):
    """A row for each episode of the reservoir, and a last one for the episode under way."""

    goals: NDArray[np.int64]
    lengths: NDArray[np.int64]
    actions: NDArray[np.int8]
    behaviour: NDArray[np.float32]


class Reinforce:
    """One seed's learner. It makes one Adam update after each episode."""

    def __init__(self, progression: Progression, course: Course, how: Settings):
        self._course, self._how = course, how
        self._places = places_in(progression.size)
        self._goals = progression.goals[progression.tasks(course.most_visits)]
        self._rng = generator(progression.seed, "training")
        self.weights = initial_weights(progression.size, generator(progression.seed, "weights"))
        self._adam = tuple(new_matrix(len(self.weights)) for _ in range(3))
        self._tape = tuple(new_tape(progression.size, course.episode_cap))
        shape = (how.reservoir + 1, course.episode_cap)
        self.memory = Memory(
            np.zeros(shape[0], np.int64), np.zeros(shape[0], np.int64), np.zeros(shape, np.int8), np.zeros(shape, "f4")
        )
        self.step = self.visit = self.episodes = self.reward = 0

    def train(self, until_step: int, until_visit: int) -> None:
        """Play whole episodes until `until_step` steps or `until_visit` visits are over, whichever is first."""
        # Plain tuples, because numba takes far longer to find the type of a named one.
        self.step, self.visit, self.episodes, self.reward = _train(
            self.weights,
            self._adam,
            self._places,
            self._goals,
            self._tape,
            tuple(self.memory),
            tuple(self._course),
            tuple(self._how),
            self._rng,
            (self.step, self.visit, self.episodes, self.reward),
            min(until_step, self._course.steps),
            until_visit,
        )


@compiled(error_model="numpy")
def _train(
    weights: Matrix,
    adam: tuple[Matrix, ...],
    places: Places,
    goals: NDArray[np.int64],
    tape_parts: tuple,
    memory_parts: tuple,
    course_parts: tuple,
    settings: tuple,
    rng: np.random.Generator,
    clock: tuple[int, int, int, int],
    until_step: int,
    until_visit: int,
) -> tuple[int, int, int, int]:
    tape, memory, course, how = Tape(*tape_parts), Memory(*memory_parts), Course(*course_parts), Settings(*settings)
    gradient, means, squares = adam
    step, visit, episodes, reward = clock
    while step < until_step and visit < until_visit:
        ends = min(course.steps, (visit + 1) * course.tau) if course.tau else course.steps
        goal, room = goals[visit], min(course.episode_cap, ends - step)
        length, slots, paid = play(
            weights, places, goal, memory.actions[-1, :room], memory.behaviour[-1], False, rng, tape
        )
        add_gradient(weights, places, goal, length, slots, tape, how, gradient)
        if how.replays:
            _replay(weights, places, memory, min(episodes, how.reservoir), rng, tape, how, gradient)
            _offer(memory, goal, length, episodes, rng)
        step, episodes, reward = step + length, episodes + 1, reward + paid
        visit += course.tau == 0 or step == ends
        adam_step(weights, gradient, means, squares, how.lr, episodes)
    return step, visit, episodes, reward


@compiled
def _replay(
    weights: Matrix,
    places: Places,
    memory: Memory,
    kept: int,
    rng: np.random.Generator,
    tape: Tape,
    how: Settings,
    gradient: Matrix,
) -> None:
    """Add the gradients of `how.replays` episodes, drawn from the `kept` ones in the reservoir."""
    for _ in range(how.replays if kept else 0):
        row = int(rng.random() * kept)
        goal, actions = memory.goals[row], memory.actions[row, : memory.lengths[row]]
        length, slots, _ = play(weights, places, goal, actions, memory.behaviour[row], True, rng, tape)
        add_gradient(weights, places, goal, length, slots, tape, how, gradient)


@compiled
def _offer(memory: Memory, goal: int, length: int, earlier: int, rng: np.random.Generator) -> None:
    """Offer the episode just played to the reservoir. By Vitter's algorithm R, all so far have the same chance."""
    capacity = len(memory.goals) - 1
    row = earlier if earlier < capacity else int(rng.random() * (earlier + 1))
    if row < capacity:
        memory.goals[row], memory.lengths[row] = goal, length
        for time in range(length):
            memory.actions[row, time] = memory.actions[-1, time]
            memory.behaviour[row, time] = memory.behaviour[-1, time]


@compiled(error_model="numpy", fastmath={"contract"})
def adam_step(weights: Matrix, gradient: Matrix, means: Matrix, squares: Matrix, lr: float, updates: int) -> None:
    """Make Adam update number `updates`, counted from 1, and clear the gradient."""
    root = math.sqrt(1 - _BETA2**updates)
    step, epsilon = np.float32(lr * root / (1 - _BETA1**updates)), np.float32(_EPSILON * root)
    weights, gradient, means, squares = weights.ravel(), gradient.ravel(), means.ravel(), squares.ravel()
    for index in range(len(weights)):
        slope = gradient[index] if abs(gradient[index]) > _NEGLIGIBLE else _ZERO
        mean = means[index] + np.float32(1 - _BETA1) * (slope - means[index])
        square = np.float32(_BETA2) * squares[index] + np.float32(1 - _BETA2) * slope * slope
        weights[index] -= step * mean / (np.sqrt(square) + epsilon)
        means[index] = mean if abs(mean) > _NEGLIGIBLE else _ZERO
        squares[index] = max(square, _NEGLIGIBLE * _NEGLIGIBLE)
        gradient[index] = 0

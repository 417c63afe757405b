"""The jobs that are yet to be done, and which of them a free worker should take."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from pmt_ray.rollout.jobs import Job


class JobQueue:
    def __init__(self, jobs: Sequence[Job]):
        self._jobs = jobs
        # Taken from the end, so the longest go first and the workers finish together.
        self._by_agent: dict[str, list[int]] = defaultdict(list)
        for number in sorted(range(len(jobs)), key=lambda number: jobs[number].steps):
            self.put(number)

    def __len__(self) -> int:
        return sum(map(len, self._by_agent.values()))

    def put(self, number: int) -> None:
        self._by_agent[self._jobs[number].agent].append(number)

    def take(self, held: str | None, held_by_all: Iterable[str | None]) -> int:
        """One for the agent that the worker holds, or else for the agent with the most jobs to a worker."""
        if held is None or not self._by_agent[held]:
            holders = Counter(held_by_all)
            held = max(self._by_agent, key=lambda agent: len(self._by_agent[agent]) / (1 + holders[agent]))
        return self._by_agent[held].pop()

"""Policies of a user's own that workers can load without torch."""

import ray


class Counts:
    """Its action is the number of steps that it remembers."""

    def __init__(self, env):
        pass

    def act(self, observations, memories, rngs):
        for memory in memories:
            memory["steps"] = memory.get("steps", 0) + 1
        return [memory["steps"] for memory in memories]


class CountsGpus:
    def __init__(self, env, device):
        self.device = device

    def act(self, observations, memories, rngs):
        return [ray.get_runtime_context().get_assigned_resources()["GPU"]] * len(observations)

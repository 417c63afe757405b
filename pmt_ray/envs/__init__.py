"""Tasks, and the order in which they are visited.

A *task* is an environment with its settings, and a *visit* is a stay in one task, usually of τ steps. The *zoo* is RL
Baselines3 Zoo, whose pretrained agents the paper uses. Importing this package registers our environments with
Gymnasium.
"""

import gymnasium

gymnasium.register("pmt/Switching-v0", entry_point="pmt_ray.envs.switching_env:SwitchingEnv")
gymnasium.register("pmt/Cube-v0", entry_point="pmt_ray.envs.cube:CubeEnv")
for _family in ("spatial", "bottleneck", "passive"):
    gymnasium.register(f"pmt/{_family.title()}-v0", "pmt_ray.envs.grid_env:GridEnv", kwargs={"family": _family})

"""Tasks, and the order in which they are visited. Importing this registers our environments with Gymnasium."""

import gymnasium

gymnasium.register("pmt/Switching-v0", entry_point="pmt_ray.envs.switching_env:SwitchingEnv")
gymnasium.register("pmt/Cube-v0", entry_point="pmt_ray.envs.cube:CubeEnv")
for _family in ("spatial", "bottleneck", "passive"):
    gymnasium.register(f"pmt/{_family.title()}-v0", "pmt_ray.envs.grid_env:GridEnv", kwargs={"family": _family})

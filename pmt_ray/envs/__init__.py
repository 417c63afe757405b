"""Tasks, and the order in which they are visited. Importing this registers our environments with Gymnasium."""

import gymnasium

gymnasium.register("pmt/Switching-v0", entry_point="pmt_ray.study.switching_env:SwitchingEnv")

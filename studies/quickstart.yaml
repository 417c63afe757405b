# The five MuJoCo tasks of the paper, at a size that a laptop runs in a minute or two.
kind: mixing
tasks: [HalfCheetah, Hopper, Walker2d, Ant, Swimmer]
policy: bundled
tau: [30, 100]
# Visits this short would end before a robot is up to speed, so each task goes on where it was left.
on_return: resume
switching: random
horizon: 500
rel_error: [0.5, 0.3, 0.2]
seeds: 3

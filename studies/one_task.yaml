# How long must one policy be evaluated before its reward rate is known? One task, never interrupted.
kind: mixing
tasks: [Hopper]
policy: bundled
on_return: resume
tau: 1000
horizon: 100 # so each trace is 100,000 steps
rel_error: [0.1, 0.05, 0.02]
seeds: 3

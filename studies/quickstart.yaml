# A first study, which a laptop runs in about a minute. An agent takes turns at four MuJoCo tasks, in random order.
# How many steps does it take to know the agent's reward rate, and how does that grow as each turn gets longer?
kind: mixing
# The paper's fifth task, Ant, is left out: it falls over now and then, and rare events take many more visits to measure.
tasks: [HalfCheetah, Hopper, Walker2d, Swimmer]
policy: bundled # trained agents that come with pmt-ray
tau: [1000, 2000, 4000, 8000] # the steps in one visit to a task. A list gives a result for each value
rel_error: [0.3, 0.1] # how near the reward rate an average must stay: within 30%, or within 10%
method: resampled # plays 16 visits to each task, and stitches long traces together from them
seeds: 1

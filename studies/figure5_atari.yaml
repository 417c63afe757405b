# The paper's Figure 5 on Atari: t_ret against |Z|. By its own protocol, or with --set method=resampled.
# The zoo's agents come from the Hugging Face Hub. With --set policy=bundled, weaker ones play offline.
kind: mixing
tasks: [Breakout, Pong, SpaceInvaders, BeamRider, Enduro, Seaquest, Qbert]
policy: [zoo:ppo, zoo:a2c, zoo:dqn]
num_tasks: [2, 4, 6]
tau: 1000
switching: [random, no_repeat]
rel_error: 0.1
horizon: 1000
seeds: 10

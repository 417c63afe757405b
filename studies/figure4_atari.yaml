# The paper's Figure 4 on Atari: t_ret against the error. By its own protocol, or with --set method=resampled.
# The zoo's agents come from the Hugging Face Hub. With --set policy=bundled, weaker ones play offline.
kind: mixing
tasks: [Breakout, Pong, SpaceInvaders, BeamRider, Enduro, Seaquest, Qbert]
policy: [zoo:ppo, zoo:a2c, zoo:dqn]
tau: 10_000
rel_error: [0.5, 0.4, 0.3, 0.2, 0.1, 0.05]
horizon: 1000
seeds: 3

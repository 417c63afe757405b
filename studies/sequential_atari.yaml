# The paper's Sequential Atari by the resampled method. The bundled agents are much weaker than the paper's.
kind: mixing
tasks: [Breakout, Pong, SpaceInvaders, BeamRider, Enduro, Seaquest, Qbert]
switching: [cycle, random]
tau: 1000
method: resampled
precision: 0.1
seeds: 1

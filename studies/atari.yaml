# How the mixing time of the paper's seven Atari games grows with τ, at a size that a laptop runs in a few minutes.
# The bundled agents play from the console's RAM. They are not the paper's, and are much weaker than the zoo's.
kind: mixing
tasks: [Breakout, Pong, SpaceInvaders, BeamRider, Enduro, Seaquest, Qbert]
policy: bundled
tau: [300, 1000, 3000, 10_000]
rel_error: [0.3, 0.1]
method: resampled
pool: 8 # half the usual size, to be quick
seeds: 1

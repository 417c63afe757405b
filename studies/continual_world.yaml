# Continual World's ten tasks, in its order, under Meta-World's scripted experts. It needs Meta-World, so run it with
# `make continual-world`. A visit is five episodes. For Continual World's own τ, which is 1,000,000, use `pmt predict`.
kind: mixing
tasks:
  - continual_world:hammer
  - continual_world:push-wall
  - continual_world:faucet-close
  - continual_world:push-back
  - continual_world:stick-pull
  - continual_world:handle-press-side
  - continual_world:push
  - continual_world:shelf-place
  - continual_world:window-close
  - continual_world:peg-unplug-side
policy: python:continual_world:Expert
signal: [reward, "info:success"]
switching: [cycle, random]
tau: 1000
method: resampled
seeds: 1

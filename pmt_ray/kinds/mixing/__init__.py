"""`kind: mixing`: the return mixing time of pretrained policies, from rollouts."""

"""Learners: tabular ones for the grid worlds, REINFORCE and PPO for the cube, and SB3's, RLlib's or a user's own."""

"""Learners: tabular agents for the grid worlds, and REINFORCE for the cube."""

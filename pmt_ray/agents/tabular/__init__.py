"""Tabular learners in the grid worlds: ρ-learning, its baselines, and a user's own. See docs/reference/tabular.md."""

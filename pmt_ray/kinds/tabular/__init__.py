"""`kind: tabular`: the regret of tabular learners in grid worlds, with their hyperparameters swept on Tune."""

"""The report of a tabular study: tables of regret, learning curves, and the chosen hyperparameters."""

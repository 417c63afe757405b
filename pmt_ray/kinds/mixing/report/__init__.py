"""The figures and the prose of a mixing run's report."""

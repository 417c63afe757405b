"""The kinds of study. Each folder holds all that is one kind's own: its keys, plan, run and report."""

"""`kind: learner`: a user's own learners on their own tasks, as the time in each task grows."""

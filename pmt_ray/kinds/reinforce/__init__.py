"""`kind: reinforce`: learners in the cube, as the number of tasks and the time in each grow."""

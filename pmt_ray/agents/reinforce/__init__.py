"""Policy-gradient learners in the cube, and the measures of what they learn and forget."""

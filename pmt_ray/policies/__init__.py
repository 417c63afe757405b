"""One small protocol for policies, and a loader for each source."""

"""From tasks and policies to stored reward traces: workers, the aggregator and the store."""

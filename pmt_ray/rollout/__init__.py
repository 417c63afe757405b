"""From tasks and policies to stored reward traces: workers, the aggregator and the store.

These words are used throughout:

- A *player* is a task with the policy that acts in it.
- A *visit* is a stay in one task, and a *stream* is one task's visits in order. A stream is stored in *blocks*.
- A *trace* is a schedule of visits to all tasks. It is stored as an index into their blocks.
- A *job* is some blocks that are rolled out together. Each sequential rollout in it is a *lane*.
- An *errand* is what one worker is sent at a time.

To follow a rollout, read `layout`, `jobs`, `lanes`, `aggregator` and `store`. `in_this_process` joins those without
Ray, and `dispatch` with it.
"""

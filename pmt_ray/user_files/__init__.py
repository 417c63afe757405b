"""Reading a user's own rewards, episode logs and transition matrices.

A *trace* is one environment's rewards, in order. Many functions take a list of `notes`, and add to it sentences that
tell the user how the input was read. `traces.open_traces` is the way in for rewards.
"""

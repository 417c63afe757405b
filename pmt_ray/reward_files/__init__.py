"""Reading a user's own per-step rewards from .npy, .csv or .parquet, in fixed memory."""

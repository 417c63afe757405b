"""What is worked out from a finished mixing run: averages over seeds, fits and predictions."""

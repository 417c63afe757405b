"""Reading a user's own rewards and transition matrices."""

"""The report of a reinforce study."""

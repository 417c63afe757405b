"""The report of a `mixing` study."""

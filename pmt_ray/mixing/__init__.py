"""Mathematics on reward streams. Needs neither Ray nor torch."""

"""From a study file to a stored run."""

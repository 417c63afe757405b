from pmt_ray.user_files.rewards import open_rewards


def read_file(path, column=None):
    """All of a file's rewards as a list, and the notes."""
    with open_rewards(path, column) as (rewards, notes):
        return rewards[:].tolist(), notes

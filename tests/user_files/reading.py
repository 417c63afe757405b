from pmt_ray.mixing.episodes import Episodes
from pmt_ray.user_files.rewards import open_rewards
from pmt_ray.user_files.traces import open_traces


def read_file(path, column=None):
    """All of a file's rewards as a list, and the notes."""
    with open_rewards(path, column) as (rewards, notes):
        found = rewards[:].tolist(), notes
    with open_traces(path, column, flags=True) as opened:
        assert ([trace[:].tolist() for trace in opened.traces], opened.notes) == ([found[0]], notes)
    return found


def read_traces(rewards, column=None, lengths=None, flags=False):
    """Each trace as a list of rewards, or of (return, length), and the notes as one text."""
    with open_traces(rewards, column, lengths, flags=flags) as opened:
        return list(map(_listed, opened.traces)), " ".join(opened.notes)


def _listed(trace):
    if isinstance(trace, Episodes):
        return list(zip(trace.returns.tolist(), trace.lengths.tolist(), strict=True))
    return trace[:].tolist()

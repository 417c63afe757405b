import io
import re

from rich.console import Console

from pmt_ray.study.progress import show_progress


def shown(terminal, counts):
    console = Console(file=io.StringIO(), force_terminal=terminal, width=100)
    with show_progress(console, "Rollouts", 5000, "steps") as on_progress:
        for count in counts:
            on_progress(count)
    return console.file.getvalue()


def test_a_terminal_gets_a_bar_with_speed_and_time_left(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert re.search(r"━.*2,000/5,000 steps, [\d,]+ steps/s, \d+ s left", shown(True, [0, 2000]))


def test_a_log_gets_plain_lines():
    assert re.fullmatch(r"Rollouts: 5,000/5,000 steps, [\d,]+ steps/s, took \d+ s\n", shown(False, [0, 5000, 5000]))

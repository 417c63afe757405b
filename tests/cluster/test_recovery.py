import json
import os
import subprocess
import sys

import pytest
from rich.console import Console

import pmt_ray
from pmt_ray import InputError
from pmt_ray.errors import RunError
from pmt_ray.storage import Folder
from pmt_ray.study.lock import locked
from pmt_ray.study.trials import run_trials
from tests.cluster.rig import can_mount
from tests.conftest import ROOT
from tests.toy_envs import payout

pytestmark = pytest.mark.slow

STUDY = {"tasks": [payout(noise=1)], "policy": "random", "tau": 1000, "horizon": 40, "seeds": 1}
FILLS_THE_DISK = """
import json, os, sys, pathlib, pmt_ray
from pmt_ray.errors import RunError
from pmt_ray.rollout.cluster import connected
out, STUDY = pathlib.Path(sys.argv[1]), json.loads(sys.argv[2])
with connected("local", 1):
    try:
        pmt_ray.run(STUDY, out, quiet=True)
    except RunError as error:
        print(error)
    print("torch" in sys.modules)
    blocks = sorted(out.glob("blocks/*"))
    print(len(blocks) > 0, {path.suffix for path in blocks})
    os.system(f"mount -o remount,size=20m {out}")
    print(0 < pmt_ray.run(STUDY, out, quiet=True).manifest["steps_rolled_out"] < 80_000)
"""


def test_damaged_files_are_made_again(measure, measure_on_ray, tmp_path):
    before = measure(STUDY, tmp_path).results
    flipped, cut, *_ = sorted(tmp_path.glob("blocks/*"), key=lambda path: -path.stat().st_size)
    whole = {path: path.read_bytes() for path in (flipped, cut, *tmp_path.glob("traces/*"), *tmp_path.glob("cells/*"))}
    for path, content in whole.items():
        path.write_bytes(
            content[:999] + bytes([content[999] ^ 1]) + content[1000:] if path == flipped else content[:99]
        )
    (draft := tmp_path / f"blocks/left.parquet.{'0' * 32}.part").touch()

    again = measure_on_ray(STUDY, tmp_path)
    assert (again.manifest["steps_rolled_out"], draft.exists()) == (32_000, False)
    assert again.results.equals(before)
    assert {path: path.read_bytes() for path in whole} == whole


@pytest.mark.skipif(not can_mount(), reason="needs the right to mount a small disk")
def test_a_full_disk_is_named_and_the_run_goes_on_when_there_is_room(tmp_path):
    small_disk = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o size=400k none {tmp_path} && exec "$@"', "sh"]
    printed = subprocess.check_output(
        [*small_disk, sys.executable, "-c", FILLS_THE_DISK, tmp_path, json.dumps(STUDY)], cwd=ROOT, text=True
    )
    assert printed.startswith(f"The disk is full: that of {tmp_path}")
    assert printed.splitlines()[1:] == ["False", "True {'.parquet'}", "True"], "False says that no torch is loaded"


def test_no_file_is_replaced_unless_all_can_be(tmp_path):
    folder = Folder.at(tmp_path)
    folder.write_together({"results": b"old", "file": b""})
    with pytest.raises(OSError, match="file"):
        folder.write_together({"results": b"new", "file/manifest": b"new"})
    assert (folder.entries(), (tmp_path / "results").read_bytes()) == (["file", "results"], b"old")


def test_a_second_run_in_a_folder_is_refused(tmp_path):
    with locked(Folder.at(tmp_path), Console()), pytest.raises(InputError, match="another run is using"):
        pmt_ray.run(STUDY, tmp_path)
    assert not (tmp_path / "manifest.json").exists()


@pytest.mark.usefixtures("measure")
def test_a_trials_own_error_stops_the_sweep_at_once(tmp_path):
    def reports(cell):
        with (tmp_path / "tries").open("a") as tries:
            tries.write(os.environ["OMP_NUM_THREADS"])
        return [{"ratio": 1 / 0}]

    with pytest.raises(RunError, match="ZeroDivisionError"):
        run_trials(Folder.at(tmp_path), [{}] * 20, reports, 1, lambda done, seconds_left: None)
    assert (tmp_path / "tries").read_text() == "1"

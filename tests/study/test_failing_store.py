"""A store that fails for a while, or for good. Nothing is deleted or made again on a guess."""

import errno
import fcntl
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from rich.console import Console

import pmt_ray
from pmt_ray import InputError
from pmt_ray.storage import Folder
from pmt_ray.study.cache import read_or_compute
from pmt_ray.study.lock import LEASES_ON_DISK, LOCK, locked
from pmt_ray.study.manifest import RUN, check_free, claim
from tests.conftest import first_is_quick
from tests.study.conftest import STUDY, stamps
from tests.study.stand_ins import OPERATIONS, Gcs, failing

READS = ["open_input_file"]


def stored_work(folder):
    return [stamps(folder / part) for part in ("blocks", "traces", "cells")]


@pytest.mark.parametrize(
    ("operations", "times", "fault"),
    first_is_quick(
        [
            (OPERATIONS, 2, errno.EIO),
            (READS, 2, errno.ESTALE),
            (READS, 2, errno.EMFILE),
            (READS, 2, pa.ArrowCapacityError("google::cloud::Status(RESOURCE_EXHAUSTED)")),
            (READS, 1, lambda content: content[: len(content) // 2]),
            (READS, 1, lambda content: bytes(len(content))),
        ]
    ),
    ids=["every operation", "stale handle", "too many files", "GCS throttles", "half a file", "zeros"],
)
def test_passing_errors_cost_no_work(measure, first, tmp_path, monkeypatch, operations, times, fault):
    before, failures = stored_work(tmp_path), failing(monkeypatch, operations, "", times, fault)
    again = measure(STUDY, tmp_path)
    assert stored_work(tmp_path) == before
    pd.testing.assert_frame_equal(again.results, first.results, check_exact=True)
    for part in ("blocks/", "traces/", "cells/", "manifest.json", "results.parquet"):
        assert any(part in path for _, path in failures)


def test_a_new_run_and_a_slice_of_its_trace_outlast_passing_errors(measure, original, tmp_path, monkeypatch):
    failing(monkeypatch, OPERATIONS, "", 2)
    run = measure(STUDY, tmp_path)
    pd.testing.assert_frame_equal(run.results, original.results, check_exact=True)
    expected, failures = original.trace(0)[15:95], failing(monkeypatch, READS, "blocks/", 2)
    assert run.trace(0)[15:95].tolist() == expected.tolist()
    assert failures


@pytest.mark.parametrize("part", ["blocks/", "traces/", "cells/", "manifest.json"])
@pytest.mark.parametrize(("fault", "message"), [(errno.EIO, "kept failing"), (errno.EACCES, "Permission denied")])
def test_a_file_that_cannot_be_read_stops_the_run_and_stays(
    measure, first, tmp_path, monkeypatch, part, fault, message
):
    monkeypatch.setattr("pmt_ray.patience.PATIENCE_SECONDS", 0.02)
    before, failures = stamps(tmp_path), failing(monkeypatch, READS, part, 10**9, fault)
    with pytest.raises((OSError, InputError), match=message):
        measure(STUDY, tmp_path)
    assert stamps(tmp_path) == before
    assert (len(failures) > len(set(failures))) == (fault == errno.EIO), "only what may pass is tried again"


def test_load_does_not_take_an_unreadable_run_for_none(first, tmp_path, monkeypatch):
    failing(monkeypatch, READS, "manifest", 1, errno.EACCES)
    with pytest.raises(InputError, match=r"cannot be read.*Permission denied"):
        pmt_ray.load(tmp_path)


def test_a_table_with_a_flipped_bit_gives_no_number(first, tmp_path):
    content = bytearray((path := tmp_path / "results.parquet").read_bytes())
    content[content.index(first.results["reward_rate"][0].tobytes()) + 6] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"results\.parquet is damaged"):
        pmt_ray.load(tmp_path)


@pytest.mark.parametrize("operation", ["open_output_stream", "open_input_file", "delete_file"])
def test_a_missing_right_is_found_first(tmp_path, monkeypatch, operation):
    failing(monkeypatch, [operation], "", 1, errno.EACCES)
    with pytest.raises(InputError, match=r"--out: .* cannot be written"):
        claim(Folder.at(tmp_path), RUN)


def test_on_gcs_a_folder_of_folders_is_not_empty(tmp_path):
    folder = Folder(Gcs(), str(tmp_path), "gs://bucket/mine")
    folder.write("tune/trial/result.json", b"mine")
    with pytest.raises(InputError, match=r"holds other files \(tune\)"):
        claim(folder, RUN)
    folder.remove("tune")
    assert folder.entries() == []


def test_on_gcs_a_run_that_lost_its_manifest_is_known(original, tmp_path):
    shutil.copytree(f"{original.path}/blocks", tmp_path / "blocks")
    claim(folder := Folder(Gcs(), str(tmp_path), "gs://bucket/run"), RUN)
    assert check_free(folder, RUN)


@pytest.mark.slow
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_live_run_keeps_others_out_and_a_dead_ones_lock_expires(tmp_path, monkeypatch, code):
    def no_flock(*arguments):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(fcntl, "flock", no_flock)
    monkeypatch.setattr("pmt_ray.study.lock._BEAT_SECONDS", 0.05)
    monkeypatch.setattr("pmt_ray.study.lock._SILENCE_SECONDS", 1)
    folder, console = Folder.at(tmp_path), Console(quiet=True)
    folder.write_together({LOCK: b"1\nanother-node\n", f"{LEASES_ON_DISK}/killed": b"0"})
    with locked(folder, console):
        monkeypatch.setattr("pmt_ray.study.lock._SILENCE_SECONDS", 60)
        with pytest.raises(InputError, match="another run is using"), locked(folder, console):
            pass
        assert not check_free(folder, RUN)
    assert folder.entries(LEASES_ON_DISK) == []


def test_a_cached_result_has_the_same_types_on_every_run(tmp_path):
    result = {"n": np.int64(3), "x": np.float32(0.5), "short": np.False_, "rows": np.eye(1), "pair": (1, 2)}
    for compute in (lambda: result, None):
        cached = read_or_compute(Folder.at(tmp_path), "cells/a.json", compute)
        assert repr(cached) == "{'n': 3, 'x': 0.5, 'short': False, 'rows': [[1.0]], 'pair': [1, 2]}"


@pytest.mark.parametrize("result", [{"states": {1, 2}}, {np.int64(1): 0.5}], ids=["as text", "left out"])
def test_a_result_that_would_come_back_changed_is_not_cached(tmp_path, result):
    with pytest.raises(TypeError):
        read_or_compute(Folder.at(tmp_path), "cells/a.json", lambda: result)
    assert stamps(tmp_path) == {}

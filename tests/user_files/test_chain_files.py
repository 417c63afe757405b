import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pmt_ray import InputError
from pmt_ray.user_files.chain_files import read_matrix, read_state_rewards
from tests.conftest import pmt_here

MATRIX = np.array([[0.5, 0.5, 0], [0, 0.75, 0.25], [1, 0, 0]])
CLEAN = "0.5,0.5,0\n0,0.75,0.25\n1,0,0\n"
NAMES = ["sun", "rain", "fog"]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="matrix.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\N{BYTE ORDER MARK}" + CLEAN.replace("\n", "\r\n") + "\r\n\r\n",
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("\n", ",,\n") + ",,,,\n",
        "# weather\n  0.5   0.5   0\n  0     0.75  0.25\n  1     0     0",
        "1/2,1/2,0\n0,3/4,1/4\n1,0,0",
        "50%,50%,0%\n0%,75%,25%\n100%,0%,0%",
        "Weather, by day\n\n" + CLEAN,
        pd.DataFrame(MATRIX).to_csv(),
        pd.DataFrame(MATRIX).to_csv(index=False),
        pd.DataFrame(MATRIX, NAMES, NAMES).to_csv(),
        pd.DataFrame(MATRIX, NAMES, NAMES).to_csv(index=False),
        pd.DataFrame(MATRIX, NAMES, NAMES).to_csv(header=False),
        pd.DataFrame(MATRIX, NAMES, NAMES).to_csv(index_label=False),
        pd.DataFrame(MATRIX, [1, 2, 3], ["V1", "V2", "V3"]).to_csv(),
        pd.DataFrame(MATRIX, [10, 20, 30], [10, 20, 30]).to_csv(index_label="from"),
    ],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(saved, text):
    assert read_matrix(saved(text)).toarray().tolist() == MATRIX.tolist()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("m.npy", np.save),
        ("m.npy", lambda path, matrix: np.save(path, np.asfortranarray(matrix, ">f4"))),
        ("m.npy", lambda path, matrix: np.save(path, matrix.astype(np.float16))),
        ("m.npz", np.savez),
        ("m.npz", lambda path, matrix: sparse.save_npz(path, sparse.csc_matrix(matrix))),
        ("m.npz", lambda path, matrix: sparse.save_npz(path, sparse.coo_array(matrix))),
        ("m.CSV", np.savetxt),
    ],
)
def test_numpy_and_scipy_files_are_read(tmp_path, name, save):
    save(tmp_path / name, MATRIX)
    assert read_matrix(tmp_path / name).toarray().tolist() == MATRIX.tolist()


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.replace("0.75", "0.7"), "m.csv", r"row 1 \(counting from 0; line 2\) sums to 0.95"),
        ("0.33,0.33,0.33\n" * 3, "m.csv", "2 more row.*more decimals"),
        ("0.5,0.5\n1.5,-0.5", "m.csv", "row 1 .* -0.5 in column 1, which is negative"),
        ("0.9,0.5\n0.1,0.5", "m.csv", "transpose"),
        ("0.5,0.5\nnan,1", "m.csv", "row 1 .* not finite"),
        ("0.5,0.5\n,1", "m.csv", "row 1 .* an empty cell in column 0"),
        ("0.5x,0.5\n0,1", "m.csv", "row 0 .* '0.5x'"),
        ("O.5,0.5,0\n0,1,0\n0,0,1", "m.csv", "row 0 .* 'O.5'"),
        ("0.5,0.5\n1", "m.csv", "row 1 .* has 1 cell"),
        ("0.5,0.5,0\n0,1,0", "m.csv", "not square: it has 2 row"),
        ("0,1\n0.5,0.5\n0.5,0.5", "m.csv", "may be a row or the header"),
        (",b,a\na,0.1,0.9\nb,0.8,0.2", "m.csv", "different orders"),
        (CLEAN.encode("utf-16"), "m.csv", "not UTF-8"),
        ("", "m.csv", "no numbers"),
        (CLEAN, "m.npy", "numpy.save"),
        (b"PK\x03\x04 cut", "m.npz", "cut short"),
        (CLEAN, "m.xlsx", "ends in .npy"),
    ],
)
def test_faults_are_named(saved, content, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_matrix(saved(content, name))


def test_a_huge_matrix_is_refused_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / "m.npy", "w+", np.float64, (40_000, 40_000))
    with pytest.raises(InputError, match="the limit is 50,000,000"):
        read_matrix(tmp_path / "m.npy")


@pytest.mark.parametrize("text", ["0\n1.5\n-2\n", "0,1.5,-2", "state,reward\na,0\nb,1.5\nc,-2", "a,b,c\n0,1.5,-2\n"])
def test_rewards_are_a_column_or_a_line(saved, text):
    assert read_state_rewards(saved(text), 3).tolist() == [0, 1.5, -2]
    with pytest.raises(InputError, match=r"3 reward.* 4 states"):
        read_state_rewards(saved(text), 4)


def test_the_command_prints_one_json_object(saved):
    done = pmt_here(
        "chain", saved("0.99,0.01\n0.03,0.97"), "--rewards", saved("0\n1", "r.csv"), "--epsilon", 0.1, "--json"
    )
    found = json.loads(done.stdout)
    expected = {"spectral_gap": 0.04, "hitting_diameter": 100, "graph_diameter": 1, "bottleneck_ratio": 0.03}
    expected |= {"t_mix": math.ceil(math.log(0.1 / 0.75, 0.96)), "t_cesaro": 180, "t_ret": 188}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert (found["stationary"], found["notes"]) == (pytest.approx([0.75, 0.25]), [])


def test_the_command_explains_what_is_infinite_or_wrong(saved):
    found = json.loads(pmt_here("chain", saved("0,1\n1,0"), "--json").stdout)
    assert (found["t_mix"], found["t_cesaro"], found["t_ret"]) == (None, 2, None)
    assert [note.split(",")[0] for note in found["notes"]] == ["t_mix: infinite", "t_ret"]
    assert "t_mix:            1\n" in pmt_here("chain", saved("0,1\n1,0"), "--lazy").stdout
    refused = pmt_here("chain", saved("0,1\n1,1"), "--json")
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)

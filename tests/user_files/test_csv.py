import pandas as pd
import pytest

from pmt_ray import InputError
from pmt_ray.user_files import csv_file
from tests.user_files.reading import read_file

REWARDS = [0.5, -1.25, 3.0, 1234.5]


@pytest.fixture(params=[1, 64, csv_file.BLOCK_CHARACTERS], ids="blocks of {}".format)
def read(request, tmp_path, monkeypatch):
    """With blocks of one line, pyarrow is offered each line apart from its untidy neighbours."""
    monkeypatch.setattr(csv_file, "BLOCK_CHARACTERS", request.param)

    def read(content, column=None):
        (tmp_path / "r.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(tmp_path / "r.csv", column)

    return read


SAME_REWARDS = {
    "clean": "reward\n0.5\n-1.25\n3\n1234.5\n",
    "byte-order mark and CRLF": "\ufeffreward\r\n0.5\r\n-1.25\r\n3\r\n1234.5\r\n",
    "no header": "\ufeff0.5\n-1.25\n3\n1234.5",
    "only column": "score\r0.5\r-1.25\r3\r1234.5\r",
    "blank rows": "\nreward\n\n0.5\n \n-1.25\n3\n1234.5\n\n\n",
    "titles": "Rewards\nRun 3, exported 2024-05-01\n\nreward\n0.5\n-1.25\n3\n1234.5\n",
    "title and no header": "Run 3; seed 4, ppo\n0.5\n-1.25\n3\n1234.5\n",
    "padded titles": "Run 3,,\nseed,4,\n,,\nstep,Reward,done\n0,0.5,0\n1,-1.25,0\n,,\n2,3,0\n3,1234.5,1\n",
    "comments": "# it's \"run 3\nreward\n0.5\n# a pause\n-1.25\n3\n1234.5\n",
    "semicolons and decimal commas": "step;REWARDS\n0;0,5\n1;-1,25\n2;3\n3;1234,5\n",
    "decimal commas in one column": "reward\n0,5\n-1,25\n3\n1234,5\n",
    "declared separator": "sep=;\n0,5\n-1,25\n3\n1234,5\n",
    "quoted decimal commas": '"0,5"\n"-1,25"\n"3"\n"1234,5"\n',
    "tabs": "task\treward\na, b\t0.5\n\t-1.25\nc\t3\nd\t1234.5\n",
    "bars": "step|reward\n0|0.5\n1|-1.25\n2|3\n3|1234.5\n",
    "aligned with spaces": "step  reward\n  0   0,5\n  1  -1,25 \n  2   3\n  3 1234,5\n",
    "spaces and trailing commas": 'step, reward ,\n0, 0.5 ,\n1, "-1.25",\n2, 3,\n3, 1234.5,\n',
    "other spellings": "reward\n+.5\n−1.25\n3.\n1.2345E+03\n",
    "text over two lines": 'note,reward\n"a;\nb",0.5\n,-1.25\n,3\n,1234.5\n',
    "a comment as wide as a row": "step,reward\n0,0.5\n# paused,7\n1,-1.25\n2,3\n3,1234.5\n",
    "a comment that opens a quote": 'step,reward\n0,0.5\n# a,"b\n1,-1.25\n# c"\n2,3\n3,1234.5\n',
    "quoted row names": '"","reward"\n"1",0.5\n"2",-1.25\n"3",3\n"4",1234.5\n',
    "a separator outside ASCII": "sep=§\nstep§reward\n0§0.5\n1§-1.25\n2§3\n3§1234.5\n",
    "pandas series": pd.Series(REWARDS).to_csv(),
    "pandas index": pd.DataFrame({"score": REWARDS}).to_csv(),
}


@pytest.mark.parametrize("name", SAME_REWARDS)
def test_ways_of_saving_give_the_same_rewards(read, name):
    assert read(SAME_REWARDS[name])[0] == REWARDS


@pytest.mark.parametrize(
    ("content", "column", "rewards", "note"),
    [
        ("reward,bonus\n1,2\n3,4\n", "Bonus", [2, 4], "column 'bonus'"),
        ("reward,done\n1,0\n3,1\n", None, [1, 3], "column 'reward'"),
        ("5,2\n7,4\n", "2", [2, 4], "no header. The rewards are column 2"),
        ("a,0.5\nb,1.5\n", "2", [0.5, 1.5], "no header"),
        ("0\n0\n1\n", None, [0, 0, 1], "It was read as values"),
        ("True\nFalse\n", None, [1, 0], "no header"),
        ("reward\n1\n\n2\n", None, [1, 2], "from line 3 on, were skipped"),
        ("reward\n1.234\n2.345\n", None, [1.234, 2.345], "column 'reward'"),
        ("a;reward\n0;1,234\n1;0,345\n", None, [1.234, 0.345], "column 'reward'"),
        ("reward\n1\n0\n0\n0\n0\n0\n1\n", None, [1, 0, 0, 0, 0, 0, 1], "column 'reward'"),
    ],
)
def test_the_notes_say_how_it_was_read(read, content, column, rewards, note):
    found, notes = read(content, column)
    assert found == rewards
    assert note in " ".join(notes)


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        ("0,5\n1,25\n3,0\n", None, "line 1, '0,5', is either a number with a decimal comma or two columns"),
        ("0,5\n1,25\n3,0\n", "1", "decimal comma or two columns"),
        ("Rewards, run 3\n0,5\n1,25\n3,5\n", None, "decimal comma or two columns"),
        ("Rewards\n0,5\n1,2\n2,7\n", None, "decimal comma or two columns"),
        ('reward\n"1,234"\n987\n', None, "line 2 has '1,234', which may hold decimals or thousands"),
        ("a;reward\n0;987\n1;1.234\n", None, "line 3 has '1.234', which may hold decimals or thousands"),
        ('reward\n0.5\n"1,234"\n', None, "line 2 has '0.5' but line 3 has '1,234'"),
        ('reward\n0.5\n"1,234.5"\n', None, "line 3 has '1,234.5', which is not a finite number"),
        ("reward\n0.5\n2.5\n1,234.5\n", None, r"line 4, '1,234.5', has 2 cell\(s\) where 1"),
        ("step,reward\n0,0,5\n1,1,5\n", None, r"line 2, '0,0,5', has 3 cell\(s\) where 2"),
        ("step,reward\n0,1\n1,\n", None, "line 3 has an empty cell"),
        (pd.DataFrame({"reward": [1, None, 2]}).to_csv(index=False), None, "line 3 has an empty cell"),
        ('score\n""\n1\n', None, "line 2 has an empty cell"),
        ("reward\n1\nNaN\n", None, "line 3 has 'NaN'"),
        ("-inf\n1\n", None, "line 1 has '-inf'"),
        ("score\n#N/A\n1\n", None, "line 2 has '#N/A'"),
        ("reward\n1\n#DIV/0!\n", None, "line 3 has '#DIV/0!'"),
        ("reward\noops\n1\n", None, "line 2 has 'oops'"),
        ("about 1.5\n1\n", None, "'about 1.5' is either a header or a damaged first value"),
        ("step\n0\n1\n", None, "its only column is 'step'"),
        ("1.5x\n1\n", None, "line 1 has '1.5x'"),
        ("1\n2\nreward\n3\n", None, "line 3 has 'reward'"),
        ("step,reward\n0,1\n1,2\nTotal,3\n", None, "line 4 is a 'Total' row"),
        ("reward\n1\n2\n3\n2\n1\n9\n", None, "line 7 has 9, the total"),
        (pd.Series(REWARDS).to_csv(index=False), None, "line 1, '0', may be values or the header"),
        ("0.5,1.5,2.5\n", None, "all 3 values are on line 1"),
        ("1,0.5\n2,1.5\n", None, "--column with the number .* from 1 to 2"),
        ("1,0.5\n2,1.5\n", "3", "from 1 to 2"),
        ("step,score\n1,0.5\n", None, "Give --column with one of: 'step', 'score'"),
        ("step,score\n1,0.5\n", "scor", "no one column is 'scor'"),
        ("reward,reward\n1,0.5\n", None, "2 columns are named 'reward'"),
        ('reward\n1\n2\n"3\n4\n', None, "line 5 is not valid CSV"),
        ('reward,note\n1,a\n2,"b\n3,"c\n4,d\n', None, "line 4 is not valid CSV"),
        ('reward\n1\n"2"3\n', None, "line 3 is not valid CSV"),
        ('a,b,reward\n0,0,1\n "x,y",2\n', None, r"line 3, .* has 2 cell"),
        ("a b reward\n0 0 1\n0 0 1\n1  2\n", None, r"line 4, .* has 2 cell"),
        ("step,reward,done\n0,1,0\n1,0\n", None, r"line 3, '1,0', has 2 cell"),
        ("step,task,reward\n0,a,1\n,Mean,1\n", None, "line 3 is a 'Mean' row"),
        ("reward\n", None, "no numbers"),
        ("\ufeff", None, "no numbers"),
        ("reward\n1\n".encode("utf-16"), None, "not UTF-8"),
    ],
)
def test_what_is_wrong_or_unclear_is_named(read, content, column, message):
    with pytest.raises(InputError, match=message):
        read(content, column)


@pytest.mark.parametrize("column", [None, "r"])
@pytest.mark.parametrize("first_line", ["", '#{"t_start": 1.5, "env_id": "CartPole-v1"}\n'])
def test_a_monitor_file_holds_episodes(read, first_line, column):
    with pytest.raises(InputError, match="episodes, not steps"):
        read(first_line + "r,l,t\n20.0,20,0.1\n31.0,31,0.2\n", column)


@pytest.mark.slow
def test_rows_past_the_head_and_the_first_block(read):
    content = "reward\n" + "".join(f"{step}.5\n" for step in range(1000))
    assert read(content)[0] == [step + 0.5 for step in range(1000)]
    with pytest.raises(InputError, match="line 1002 has 'x'"):
        read(content + "x\n")


def test_plain_rows_are_not_read_one_at_a_time(read, monkeypatch):
    monkeypatch.delattr(csv_file, "_untidy_block")
    table = pd.DataFrame({"task": ["a, b", "c", "", "d"], "reward": REWARDS})
    for options in ({}, {"sep": ";", "decimal": ","}, {"decimal": ","}, {"quoting": 1, "lineterminator": "\r\n"}):
        assert read(table.to_csv(**options))[0] == REWARDS


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "r.csv").open("wb") as file:
        file.truncate(csv_file.LARGEST_CSV_BYTES + 1)
    with pytest.raises(InputError, match="250 MB"):
        read_file(tmp_path / "r.csv")

import pytest

from pmt_ray import InputError
from pmt_ray.kinds.table import load_study
from pmt_ray.kinds.tabular.plan import plan_study
from tests.conftest import ROOT, pmt_here

STUDY = {"kind": "tabular", "env": {"family": "spatial"}, "agents": ["q_learning"]}
OWN = "python:tests.kinds.tabular.own_agents"


def planned(**keys):
    return plan_study(load_study(STUDY | keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"agents": []}, "agents: give from 1 to 24 agents"),
        ({"agents": ["dyna"]}, "Did you mean 'dyna_q'"),
        ({"agents": [3]}, "3 is not a name"),
        ({"agents": ["psrl", "psrl"]}, "psrl is given twice"),
        ({"agents": {"q_learning": 0.1}}, "q_learning: give its hyperparameters as a mapping"),
        ({"agents": {"on_policy_rho": {"lr": 0.1}}}, "on_policy_rho: lr: unknown key"),
        ({"agents": {"dyna_q": {"epsilon": [0.1, 2]}}}, "dyna_q: epsilon: 2 is not allowed"),
        ({"agents": {"dyna_q": {"epsilon": []}}}, "epsilon: the list is empty"),
        ({"agents": {"dyna_q": {"lr": 0}}}, "lr: 0 is not allowed"),
        ({"agents": {"dyna_q": {"discount": 1}}}, "discount: 1 is not allowed"),
        ({"agents": {"off_policy_rho": {"batch": 0}}}, "batch: 0 is not allowed"),
        ({"agents": {"replay_q": {"batch": range(1, 1000)}}, "seed": range(6)}, "5,994 trials"),
        ({"agents": ["on_policy_rho"], "env": {"family": "spatial", "size": 80}}, "6,400 states are too many"),
        ({"agents": ["on_policy_rho"], "env": {"family": "spatial", "size": 70}, "tuning_seeds": 50}, "20 or fewer"),
        ({"env": {"family": "passive", "size": 31}}, "the limit is 30"),
        ({"steps": 10**9}, "steps: 1,000,000,000 is too large"),
        ({"scheduler": "ash"}, "Did you mean 'asha'"),
        ({"include": [{"agents": {"q_learning": {"lr": 0.5}}}]}, "q_learning has two grids in one world"),
        ({"agents": ["python:agents/mine.py:Mine"]}, "the module's name and not its path"),
        ({"agents": ["python:no_such_module:Mine"]}, "could not be imported"),
        ({"agents": [f"{OWN}:Stuborn"]}, "Did you mean 'Stubborn'"),
        ({"agents": [f"{OWN}:forgetful"]}, r"no attribute 'learn'.*act\(state\)"),
        ({"agents": {f"{OWN}:Stubborn": {"action": [0, 4]}}}, "act gave 4, not an integer from 0 to 3"),
        ({"agents": {f"{OWN}:Stubborn": {"action": 1.0}}}, "act gave 1.0"),
        ({"agents": {f"{OWN}:Stubborn": {"lasts": 0}}}, r"worn out.*own_agents.py, line \d+"),
        ({"agents": {f"{OWN}:Stubborn": {"speed": 1}}}, "unexpected keyword argument 'speed'"),
        ({"agents": {f"{OWN}:Stubborn": {"regret": 1}}}, "regret: this cannot name a hyperparameter"),
        ({"agents": {f"{OWN}:Stubborn": {"action": {"a": 1}}}}, "Give a finite number, a text, true or false"),
    ],
)
def test_bad_input_is_refused_with_its_cause(keys, message):
    with pytest.raises(InputError, match=message):
        planned(**keys)


def test_a_grid_has_each_combination_once_and_steps_share_their_trials():
    plan = planned(agents={"dyna_q": {"lr": [0.1, 0.5, "1e-1"], "batch": [1, 2]}, "psrl": False}, steps=[500, 20])
    assert [(each["lr"], each["batch"]) for _, each in plan.trials] == [(0.1, 1), (0.1, 2), (0.5, 1), (0.5, 2)]
    assert [search.horizons for search in plan.searches] == [(20, 500)]


@pytest.mark.parametrize(("table", "rows"), [(1, 4), (2, 14), (3, 6)])
def test_the_tables_have_the_papers_rows_and_the_whole_grid(table, rows):
    plan = plan_study(load_study(ROOT / f"studies/table{table}.yaml"))
    assert len(plan.study.cells) == rows
    assert [len(search.agent.grid) for search in plan.searches] == [12, 4, 36, 36, 36, 12, 12, 1] * (rows // 2)


def test_editing_an_agent_changes_where_its_results_are_kept(tmp_path):
    (study := tmp_path / "sarsa.yaml").write_text(
        (ROOT / "studies/sarsa.yaml").read_text().replace(":sarsa:", ":edit:")
    )
    paths = []
    for comment in ("", "", "# edited\n"):
        (tmp_path / "edit.py").write_text((ROOT / "studies/sarsa.py").read_text() + comment)
        paths.append(plan_study(load_study(study)).searches[0].trial_path({}))
    assert paths[0] == paths[1] != paths[2]


def test_the_plan_counts_every_step(tmp_path):
    printed = pmt_here("plan", ROOT / "studies/sarsa.yaml", cwd=tmp_path).stdout
    # Two worlds, each with ten trials of five seeds, and three agents on ten more.
    assert f"Steps: {2 * (10 * 5 + 3 * 10) * 10_000:,}\n" in printed

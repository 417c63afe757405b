"""Divided work leaves the same bytes in the store as whole work."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.table import load_study
from pmt_ray.rollout.aggregator import Aggregator
from pmt_ray.rollout.backlog import Backlog
from pmt_ray.rollout.errands import Errand, NotDivisible
from pmt_ray.rollout.in_this_process import InThisProcess
from pmt_ray.rollout.jobs import Rollouts
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.outbox import Outbox
from pmt_ray.rollout.paces import Effort, Pace
from pmt_ray.rollout.probe import Probe, probe_here
from pmt_ray.rollout.store import Store, block_file
from pmt_ray.storage import Folder, InMemory
from tests.cluster.rig import assert_same_results
from tests.toy_envs import payout

STUDY = {"tasks": [payout(noise=1)], "policy": "random", "tau": [20, 50], "horizon": 21, "seeds": 2, "starts": 30}


def toy(name, **kwargs):
    return {"env": f"tests.toy_envs:{name}-v0", "kwargs": kwargs}


class Batched:
    def __init__(self, is_exact):
        self.exact_in_any_batch = is_exact

    def act(self, observations, memories, rngs):
        return [int(rng.integers(2)) for rng in rngs]


def exact(env):
    return Batched(True)


def inexact(env):
    return Batched(False)


def rollouts_of(study):
    plan, store = plan_study(load_study(study)), Store(Folder.at(InMemory()))
    paces = dict.fromkeys(plan.players, Pace(0, 1, divides=True))
    return Rollouts(store, plan.jobs_left(store), plan.traces, plan.players, paces)


def whole(study):
    InThisProcess().roll_out(rollouts := rollouts_of(study), lambda done, seconds_left: None)
    return rollouts.store.folder.address.files


def divided(study, lost=0.0):
    """Into portions of random sizes that end in a random order. A share of the errands is `lost` after its work."""
    rollouts, chance, events = rollouts_of(study), random.Random(0), Counter()
    backlog, aggregator, running = Backlog(rollouts), Aggregator(rollouts.store, rollouts.traces), []
    shards = {key: Shard(player, label) for key, (label, player) in rollouts.players.items()}
    while not backlog.is_done:
        while errand := backlog.take(None, chance.choice([1, 100, 300]), 1):
            running.append(errand)
        errand, outbox = running.pop(chance.randrange(len(running))), Outbox(rollouts.store, aggregator.add)
        events["portions"] += bool(errand.lanes)
        try:
            visits = errand.carry_out(shards.get(errand.player), outbox)
        except NotDivisible:
            backlog.make_whole(errand)
            events["made whole"] += 1
            continue
        outbox.flush()
        if chance.random() < lost:
            backlog.put_back(errand, is_to_blame=False)
        else:
            backlog.finish(errand, Effort(), visits)
    assert (backlog.steps_left, events["portions"] > 1) == (0, True)
    return rollouts.store.folder.address.files, events


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"method": "resampled", "horizon": None, "starts": None},
        {"on_return": "resume"},
        {"visit_length": "geometric"},
        {"visit_length": "geometric", "on_return": "resume"},
        {"tasks": ["CartPole"]},
        {"tasks": ["Hopper", "Ant"], "policy": "bundled", "tau": 30, "seeds": 1},
        pytest.param({"tasks": ["Pong"], "policy": "bundled", "horizon": 4, "seeds": 1}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_portions_join_into_the_same_files_whatever_is_lost(keys):
    study = {key: value for key, value in (STUDY | keys).items() if value is not None}
    files, events = divided(study, lost=0.3)
    assert files == whole(study)
    assert not events["made whole"]


@pytest.mark.parametrize("on_return", ["reset", "resume"])
def test_a_shared_draw_that_the_probe_missed_puts_the_job_together_again(on_return):
    study = STUDY | {"tasks": [toy("SharesLate", seconds=0, steps_a_nap=999)], "tau": 320, "horizon": 5}
    files, events = divided(study := study | {"on_return": on_return})
    assert files == whole(study)
    assert events["made whole"]


def test_a_retry_keeps_the_stored_block_and_counts_that():
    rollouts, receipts = rollouts_of(STUDY), []
    job = next(job for job in rollouts.jobs if len(job.blocks) == 2)
    label, player = rollouts.players[job.player]
    (kept, steps), _ = job.roll_out(shard := Shard(player, label))
    rollouts.store.write_blocks({kept.name: block_file(replace(steps, rewards=np.ones(kept.steps)))})

    Errand((job,), 0, is_retry=True).carry_out(shard, outbox := Outbox(rollouts.store, receipts.extend))
    outbox.flush()
    stored = {name: rollouts.store.read_block(name).rewards.sum() for name in rollouts.store.block_names()}
    assert {receipt.name: receipt.tally.reward for receipt in receipts} == pytest.approx(stored)
    assert (len(stored), stored[kept.name]) == (2, kept.steps)


@pytest.mark.parametrize(
    ("keys", "divides"),
    [
        ({}, True),
        ({"tasks": ["Hopper"], "policy": "bundled"}, True),
        ({"policy": f"python:{__name__}:exact"}, True),
        ({"policy": f"python:{__name__}:inexact"}, False),
        ({"tasks": [toy("SharesLate", seconds=0, after=0)]}, False),
    ],
    ids=str,
)
def test_a_probe_tells_whether_a_player_divides(keys, divides):
    ((key, (label, player)),) = rollouts_of(STUDY | keys).players.items()
    assert probe_here(Probe(key, 20, resets=True), label, player).pace.divides is divides


def test_a_probe_times_resets_and_steps_apart(tmp_path):
    tasks = [toy("Sleeps", seconds=0.002), toy("Dawdles", seconds=0.01, brake=str(tmp_path))]
    players = rollouts_of(STUDY | {"tasks": tasks}).players
    steps, resets = (probe_here(Probe(key, 4, True), *player).pace for key, player in players.items())
    assert (steps.step >= 0.002, resets.reset >= 0.01) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DiesLate", "SharesLate"])
def test_two_real_workers_share_one_block(name, measure, measure_on_ray, tmp_path):
    task = toy(name, seconds=0.002, steps_a_nap=4, log=str(log := tmp_path / "processes"), noise=1)
    study = {"tasks": [task], "policy": "random", "tau": 400, "method": "resampled", "pool": 16, "seeds": 1}
    on_ray = measure_on_ray(study, tmp_path / "ray", workers=2)
    assert len(list(tmp_path.glob("ray/blocks/*"))) == 1
    if name == "DiesLate":
        assert (len(visits := log.read_text().split()), len(set(visits))) == (16, 2)
    assert_same_results(on_ray.path, measure(study, tmp_path / "here").path)

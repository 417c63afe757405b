"""`pmt policy check`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from pmt_ray.cli.options import AsJson


def check(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help="As in a study, such as sb3:PATH or onnx:PATH.")],
    env: Annotated[str, typer.Argument(metavar="ENV", help="A Gymnasium id, or MODULE:ID.")],
    episodes: Annotated[int, typer.Option(min=1, max=10**6, metavar="N", help="How many episodes to run.")] = 10,
    actions: Annotated[Literal["greedy", "sampled"] | None, typer.Option(help="By default the source's own.")] = None,
    trust: Annotated[bool, typer.Option("--trust", help="Let the agent's files run code, if they need to.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run whole episodes of a policy on a task, and print its returns and speed."""
    from contextlib import redirect_stdout

    from pmt_ray.envs.tasks import resolve_task
    from pmt_ray.policies.protocol import Loading
    from pmt_ray.policies.sb3_logs import training_returns
    from pmt_ray.policies.sources import load_player
    from pmt_ray.report.words import figure, with_spread
    from pmt_ray.rollout.evaluation import evaluate

    # Whatever an environment prints must stay out of the JSON.
    with redirect_stdout(sys.stderr):
        player = load_player(
            policy, resolve_task(env, {}, Path.cwd(), reward="raw"), Loading(actions=actions, trust=trust)
        )
        evaluation = evaluate(player, episodes)
    training, unread = training_returns(player)
    evaluation.notes.extend(unread)
    if as_json:
        identity = {"policy": player.source, "env": player.task.spec.id, "trained_on": player.trained_on}
        print(json.dumps(identity | asdict(evaluation) | {"training": training and asdict(training)}))
        return
    trained_on = f" (trained on {player.trained_on})" if player.trained_on else ""
    print(f"{player.source} on {player.task.spec.id}{trained_on}")
    print(f"Return:      {with_spread(evaluation.mean_return, evaluation.std_return)}")
    if training:
        logged = with_spread(training.mean_return, training.std_return)
        print(f"In training: {logged} over the last {training.episodes:,} episodes in {training.log}")
    print(f"Episodes:    {evaluation.episodes:,}")
    raw = ", in the game's raw points. A study clips them to their sign unless it sets reward: raw"
    print(f"Reward rate: {figure(evaluation.reward_rate)} a step{raw if player.task.game else ''}")
    print(f"Speed:       {evaluation.steps_per_second:,.0f} steps/s")
    for note in evaluation.notes:
        print(f"Warning: {note}")

"""The zoo's agents and the bundled ones over 50 episodes. The zoo's need PMT_ZOO_DIR."""

import math
from pathlib import Path

from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.evaluation import Evaluation, evaluate

# The mean and standard deviation that DLR-RM/rl-trained-agents (cd35bde) publishes for the v3 tasks.
PUBLISHED = {
    ("a2c", "Ant"): (-44.0, 63.2),
    ("a2c", "HalfCheetah"): (3041.2, 157.3),
    ("a2c", "Hopper"): (733.5, 376.6),
    ("a2c", "Swimmer"): (200.6, 2.5),
    ("a2c", "Walker2d"): (581.8, 127.6),
    ("ppo", "Ant"): (1327.2, 451.6),
    ("ppo", "HalfCheetah"): (5819.1, 663.5),
    ("ppo", "Hopper"): (2410.4, 10.0),
    ("ppo", "Swimmer"): (281.6, 9.7),
    ("ppo", "Walker2d"): (3478.8, 821.7),
    ("sac", "HalfCheetah"): (9535.5, 100.5),
    ("sac", "Hopper"): (2325.5, 1129.7),
    ("sac", "Swimmer"): (345.6, 3.1),
    ("sac", "Walker2d"): (3863.2, 254.3),
    ("trpo", "Ant"): (4982.3, 663.8),
    ("trpo", "HalfCheetah"): (1785.5, 68.7),
    ("trpo", "Hopper"): (3618.4, 356.8),
    ("trpo", "Swimmer"): (365.7, 2.1),
    ("trpo", "Walker2d"): (4933.1, 1452.5),
}
# The same source, for classic control.
PUBLISHED |= {
    **{(algorithm, "CartPole"): (500.0, 0.0) for algorithm in ("ars", "dqn", "ppo", "qrdqn")},
    ("ddpg", "Pendulum"): (-152.1, 94.3),
    ("ppo", "Pendulum"): (-172.2, 104.2),
    ("sac", "Pendulum"): (-157.0, 88.7),
    ("tqc", "Pendulum"): (-151.3, 87.9),
}


def allowed_distance(published: tuple[float, float], measured: Evaluation) -> float:
    """10% or one published standard deviation, whichever is wider, plus two standard errors."""
    mean, deviation = published
    return max(0.1 * abs(mean), deviation) + 2 * measured.std_return / math.sqrt(measured.episodes)


def _measure(source: str, env: str) -> tuple[Evaluation, str]:
    measured = evaluate(load_player(source, resolve_task(env, {}, Path.cwd())), episodes=50)
    return measured, f"{measured.mean_return:,.0f} ± {measured.std_return:,.0f}"


def main() -> None:
    print("| Task | `bundled` | `random` |\n|---|---|---|")
    for env in PAPER_TASKS:
        print(f"| {env} | {_measure('bundled', env)[1]} | {_measure('random', env)[1]} |", flush=True)
    print("\n| Agent | Task | Measured | Published | Within tolerance |\n|---|---|---|---|---|")
    for (algorithm, env), (mean, deviation) in PUBLISHED.items():
        measured, text = _measure(f"zoo:{algorithm}", env)
        within = "yes" if abs(measured.mean_return - mean) <= allowed_distance((mean, deviation), measured) else "NO"
        print(f"| {algorithm} | {env} | {text} | {mean:,.0f} ± {deviation:,.0f} | {within} |", flush=True)


if __name__ == "__main__":
    main()

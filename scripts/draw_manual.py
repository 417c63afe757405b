"""Draws the pictures in docs/images/ again, and writes the tutorial's printed output into its page.

python -m scripts.draw_manual [settling] [tutorial] [learner]

By default it does all three. `learner` runs studies/learner.yaml, which takes minutes unless runs/learner holds it.
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import pmt_ray
from scripts.tutorial import PAGE, followed_in

ROOT = Path(__file__).parent.parent
BLUE = "#0072B2"


def settling():
    """The README's picture: one running average of a real rollout, and its t_ret."""
    tasks, tau = ["HalfCheetah", "Hopper", "Walker2d", "Ant", "Swimmer"], 300
    run = pmt_ray.measure(tasks, "bundled", tau=tau, method="direct", horizon=400, rate_from="same", seeds=1)
    rewards = np.asarray(run.trace(0))
    rate, epsilon = run.results.loc[0, ["reward_rate", "epsilon"]]
    # Starts differ widely, so the one that is shown is the one nearest to their mean.
    starts = np.arange(0, len(rewards) // 2, tau)
    times = pmt_ray.return_mixing_times(rewards, epsilon, starts, rate)
    typical = np.abs(times - times.mean()).argmin()
    t_ret, shown = times[typical], rewards[starts[typical] :][: 5 * times[typical] // 2]
    steps = np.arange(1, len(shown) + 1)
    average = shown.cumsum() / steps

    figure = Figure(figsize=(8, 2.9), layout="constrained")
    axes = figure.subplots()
    axes.axhspan(rate - epsilon, rate + epsilon, color="0.87", linewidth=0)
    axes.axhline(rate, color="0.3", linewidth=0.8)
    axes.plot(steps, average, color=BLUE, linewidth=1.8)
    axes.axvline(t_ret, color="black", linestyle="--", linewidth=1)
    axes.annotate(
        f"t_ret = {t_ret:,} steps. From here on, the\naverage stays within ε of the reward rate ρ.",
        (t_ret, 1),
        xycoords=axes.get_xaxis_transform(),
        xytext=(6, -4),
        textcoords="offset points",
        verticalalignment="top",
    )
    axes.set(
        xlim=(0, len(steps)),
        ylim=(rate - 5 * epsilon, rate + 5 * epsilon),
        xlabel=f"Steps, with one of five MuJoCo tasks drawn at random every {tau} steps",
        ylabel="Average reward so far",
    )
    axes.xaxis.set_major_formatter("{x:,.0f}")
    band = axes.secondary_yaxis("right")
    band.set_ticks([rate - epsilon, rate, rate + epsilon], ["ρ − ε", "ρ", "ρ + ε"])
    axes.spines["top"].set_visible(False)
    _save(_as_png(figure), "settling.png")


def tutorial():
    with tempfile.TemporaryDirectory() as folder:
        PAGE.write_text(followed_in(folder), encoding="utf-8")
        for picture in Path(folder).glob("*.png"):
            _save(picture, f"tutorial_{picture.name}")


def learner():
    run = pmt_ray.run(ROOT / "studies/learner.yaml", out=ROOT / "runs/learner")
    _save(_as_png(run.plot()), "learner.png")


def _as_png(figure):
    figure.savefig(png := io.BytesIO(), format="png", dpi=130)
    return png


def _save(png, name):
    """With a palette, which makes the file a third of the size."""
    with Image.open(png) as image:
        image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(ROOT / "docs/images" / name, optimize=True)


if __name__ == "__main__":
    drawings = {draw.__name__: draw for draw in (settling, tutorial, learner)}
    if unknown := set(sys.argv[1:]) - set(drawings):
        sys.exit(f"There is no picture named {min(unknown)}. Choose from: {', '.join(drawings)}.")
    for name in sys.argv[1:] or drawings:
        drawings[name]()

"""Each task's reward rate and episode return. The spread between the rates is what makes switching slow to mix."""

import numpy as np

from pmt_ray.kinds.mixing.analysis.averages import differing_settings
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.report.drawing import COLOURS, Picture, new_figure, wrapped
from pmt_ray.report.words import describe

NAME = "tasks"
_MOST_TASKS = 30


def task_picture(overview: Overview) -> Picture:
    tasks = overview.tasks
    tasks = tasks[tasks["tau"] == tasks.groupby(["run", "task", "policy", "on_return"])["tau"].transform("max")]
    keys = [key for key in ("run", "policy", "on_return", "tau") if key == "policy" or tasks[key].nunique() > 1]
    keys += differing_settings(tasks)
    all_groups = [group for _, group in tasks.groupby(keys, sort=False, dropna=False)]
    all_names = list(tasks["task"].unique())
    groups, names = all_groups[: len(COLOURS)], all_names[:_MOST_TASKS]

    figure = new_figure(1.3 + len(names) * (0.25 + 0.12 * len(groups)))
    rates, returns = figure.subplots(1, 2, sharey=True)
    thickness = 0.8 / len(groups)
    handles = []
    for number, (group, colour) in enumerate(zip(groups, COLOURS, strict=False)):
        values = group.drop_duplicates("task").set_index("task").reindex(names)
        places = np.arange(len(names)) - 0.4 + thickness * (number + 0.5)
        handles.append(rates.barh(places, values["reward_rate"], thickness, color=colour))
        returns.barh(places, values["mean_return"], thickness, xerr=values["std_return"].fillna(0), color=colour)
        for place in places[values["episodes"] == 0]:
            returns.text(0, place, " no episode ended", color=colour, fontsize="x-small", verticalalignment="center")
    rates.set_yticks(range(len(names)), [wrapped(name, 28) for name in names])
    rates.set(xlabel="reward rate (reward per step)", ylim=(len(names) - 0.5, -0.5))
    returns.set_xlabel("episode return")
    labels = [wrapped(describe(group.iloc[0], keys), 26) for group in groups]
    returns.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))

    caption = "At the longest τ, over all seeds. Whiskers are one standard deviation over the episodes that ended."
    if len(groups) < len(all_groups) or len(names) < len(all_names):
        caption += " Only the first bars are drawn; the table has them all."
    return Picture(NAME, "Tasks", caption, figure)

"""What the page of a reinforce study holds."""

from collections.abc import Sequence

from pmt_ray.report.page import write_page
from pmt_ray.report.reinforce.against_tasks import CONTINUAL, RATES, continual_picture, rate_picture
from pmt_ray.report.reinforce.heat_map import NAMES, heat_maps
from pmt_ray.report.reinforce.overview import Overview
from pmt_ray.storage import Folder
from pmt_ray.study.stored_run import Run


def write_report(runs: Sequence[Run], folder: Folder) -> None:
    overview = Overview(runs)
    write_page(
        runs,
        folder,
        [RATES, CONTINUAL, *NAMES],
        lambda: [rate_picture(overview), continual_picture(overview), *heat_maps(overview)],
        settings=overview.fixed_settings(),
        cautions=overview.cautions(),
        ranking=overview.ranking_table(),
        results=overview.results_table(),
    )

"""What the page of a tabular study holds."""

from collections.abc import Sequence

from pmt_ray.report.page import write_page
from pmt_ray.report.tabular.figures import CURVES, SIZES, curves_picture, sizes_picture
from pmt_ray.report.tabular.files import table_files
from pmt_ray.report.tabular.summary import Summary
from pmt_ray.report.tabular.tables import chosen_table, claim_table, regret_table
from pmt_ray.storage import Folder
from pmt_ray.study.stored_run import Run


def write_report(runs: Sequence[Run], folder: Folder) -> None:
    summary = Summary(runs)
    for name, text in table_files(summary).items():
        folder.write(name, text.encode())
    write_page(
        runs,
        folder,
        [CURVES, SIZES],
        lambda: [curves_picture(summary), sizes_picture(summary)],
        settings=summary.fixed_settings(),
        cautions=summary.cautions(),
        regret=regret_table(summary, "regret"),
        paper_regret=regret_table(summary, "paper_regret"),
        claim=claim_table(summary, "regret"),
        chosen=chosen_table(summary),
    )

"""What the page of a chain study holds."""

from collections.abc import Sequence

from pmt_ray.report.chain import findings
from pmt_ray.report.chain.families import all_fits, families_of, fixed_settings
from pmt_ray.report.chain.pictures import NAMES, pictures
from pmt_ray.report.page import write_page
from pmt_ray.storage import Folder
from pmt_ray.study.stored_run import Run


def write_report(runs: Sequence[Run], folder: Folder) -> None:
    families = families_of(runs)
    folder.write("fits.csv", all_fits(families).to_csv(index=False).encode())
    write_page(
        runs,
        folder,
        NAMES,
        lambda: pictures(families),
        settings=fixed_settings(families),
        cautions=findings.cautions(families),
        exponents=findings.exponents_table(families),
        results=[findings.means_table(families, measures) for measures in (findings.MAIN, findings.OTHERS)],
        scalability=list(map(findings.scalability, families)),
        regions=findings.means_table(families, findings.REGION),
        improvement=findings.improvement_table(families),
    )

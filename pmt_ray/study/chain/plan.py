"""A chain study needs nothing beyond its cells."""

from pmt_ray.study.chain.cell import ChainCell
from pmt_ray.study.kinds import Study


def plan_study(study: Study[ChainCell]) -> Study[ChainCell]:
    return study

"""How often a mixing study's 95% intervals miss the truth. `coverage_rates` has those of `estimate` and `compare`."""

from benchmarks.coverage_pools import print_pool_coverage
from benchmarks.coverage_t_ret import print_t_ret_coverage
from benchmarks.coverage_worlds import print_world_coverage


def main() -> None:
    print_pool_coverage()
    print()
    print_t_ret_coverage()
    print()
    print_world_coverage()


if __name__ == "__main__":
    main()

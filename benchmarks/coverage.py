"""How often the 95% intervals miss the truth, on synthetic rewards."""

from benchmarks.coverage_t_ret import print_t_ret_coverage


def main() -> None:
    print_t_ret_coverage()


if __name__ == "__main__":
    main()

name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # On Linux, torch brings gigabytes of CUDA libraries. The runner's disk need not hold them twice.
      PIP_NO_CACHE_DIR: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install LaTeX, which the tests of the tables use
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends texlive-latex-recommended
      - run: make test

PYTHON ?= python3
BIN := .venv/bin
WORLD := .venv-continual-world

.PHONY: install quickstart lint check test keys golden benchmark bundled bundled-atari bundled-mujoco
.PHONY: install-continual-world continual-world

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

quickstart: install
	$(BIN)/pmt run studies/quickstart.yaml

# Meta-World needs an older MuJoCo, so it gets an environment of its own, with every other version the same.
install-continual-world: $(WORLD)/installed

$(WORLD)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(WORLD)
	grep -v '^mujoco' constraints.txt > $(WORLD)/constraints.txt
	$(WORLD)/bin/pip install --quiet --constraint $(WORLD)/constraints.txt --editable '.[dev]' metaworld==3.1.1
	touch $@

continual-world: install-continual-world
	$(WORLD)/bin/pmt run studies/continual_world.yaml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2

# Every test that needs no Ray, training, subprocess, or seconds of simulation or drawing.
check: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

# The tests start hundreds of Pythons, which should not each compile the sources. The third process
# keeps two cores busy while the cluster tests wait.
test: lint
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# Writes the schema and the manual's tables of keys again, after a change to a key.
keys: install
	$(BIN)/python -m scripts.write_keys

# Writes the runs in tests/golden/ again, after a new revision.
golden: install
	$(BIN)/python -m scripts.write_golden

benchmark: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python -m benchmarks

# Trains the bundled policies again.
bundled: bundled-mujoco bundled-atari

# It goes on from the checkpoints in logs/atari. Remove that folder to start afresh.
bundled-atari: install
	OMP_NUM_THREADS=1 $(BIN)/python scripts/train_atari.py logs

bundled-mujoco: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[train]'
	for task in HalfCheetah Hopper Walker2d Ant Swimmer; do \
	  OMP_NUM_THREADS=1 $(BIN)/python -m rl_zoo3.train --algo trpo --env $$task-v4 --seed 0 \
	    --num-threads 1 --eval-freq -1 --device cpu -f logs || exit; \
	done
	$(BIN)/python scripts/bundle_policies.py logs

PYTHON ?= python3
BIN := .venv/bin
WORLD := .venv-continual-world
# The oldest that pyproject.toml allows. For another: make check-old-ray OLD_RAY=2.55.1
OLD_RAY := 2.48.0
OVERLAY := .venv/ray-$(OLD_RAY)
WITH_OLD_RAY := PYTHONPATH="$(CURDIR)/$(OVERLAY)" PYTHONDONTWRITEBYTECODE=

.PHONY: install quickstart lint check test docs pictures keys golden benchmark bundled bundled-atari bundled-mujoco
.PHONY: install-continual-world continual-world install-old-ray check-old-ray test-old-ray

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

# Ray alone, in a folder that goes before the environment on Python's path.
install-old-ray: install $(OVERLAY)/installed

$(OVERLAY)/installed: | .venv/installed
	$(BIN)/pip install --quiet --no-deps --no-compile --upgrade --target $(OVERLAY) ray==$(OLD_RAY)
	touch $@

check-old-ray: install-old-ray
	$(WITH_OLD_RAY) $(BIN)/ray --version | grep --fixed-strings $(OLD_RAY)
	$(WITH_OLD_RAY) $(BIN)/pytest tests/rollout/test_cluster.py tests/cluster/test_real_clusters.py \
	  -k "stays_on_loopback or results_outlive_the_job"

test-old-ray: check-old-ray
	rm -rf $(OVERLAY)/quickstart
	$(WITH_OLD_RAY) $(BIN)/pmt run studies/quickstart.yaml --out $(OVERLAY)/quickstart

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2

# Every test that needs no Ray, training, subprocess, or seconds of simulation or drawing.
check: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

# The tests start hundreds of Pythons, which should not each compile the sources. The third process
# keeps two cores busy while the cluster tests wait.
test: lint docs
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# Builds the manual in site/. A broken link, or a page that the navigation lacks, is an error.
docs: install
	$(BIN)/mkdocs build

# Draws the pictures in docs/images/ again.
pictures: install
	$(BIN)/python -m scripts.draw_manual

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

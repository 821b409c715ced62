# Everything here needs only Python (3.10 or later) and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint bench bench-peers

setup: .venv/installed

.venv/installed: setup.py constraints-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints-dev.txt --editable ".[ros,crazyflie,onnx,cluster,rl,dev]"
	touch $@

demo: setup
	$(BIN)/quad-il run sim_dagger

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Crazyswarm2's and tf2's message types, for the tests. Without a C++ compiler those tests are skipped.
WIRE_TYPES := $(CURDIR)/.venv/wire_types

.venv/wire_types/built: $(wildcard test/wire_types/*.* test/wire_types/*/*) | setup
	$(BIN)/pip install --quiet --constraint constraints-dev.txt --editable ".[wire-types]"
	for package in wire_types wire_types/tf2_msgs; do \
		build="$(WIRE_TYPES)/build_$$(basename $$package)"; \
		AMENT_PREFIX_PATH="$(CURDIR)/.venv" $(BIN)/cmake -S test/$$package -B "$$build" \
			--log-level=ERROR -DBUILD_TESTING=OFF -DCMAKE_PREFIX_PATH="$(CURDIR)/.venv" \
			-DCMAKE_INSTALL_PREFIX="$(WIRE_TYPES)" -DPython3_EXECUTABLE="$(CURDIR)/$(BIN)/python" \
		&& $(BIN)/cmake --build "$$build" --target install > "$$build.log" || exit 1; \
	done
	touch $@

test: lint $(if $(shell command -v c++),.venv/wire_types/built)
	$(BIN)/pytest --numprocesses 3 --dist worksteal

# Every figure in the docs that needs no other program. It takes about an hour on two idle cores.
BENCHMARKS := command_times simulator_speed single_step controller_quality tracking_graph \
	agile_tracking agile_reliability escort_quality phase_baselines environment_speed \
	software_crazyflie missions real_graph long_bags scaling

bench: setup
	set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python benchmarks/$$name.py; done

# Each peer has an environment of its own. Those that train on our tasks get quad_il too.
PEERS := .venv/peers
crazyflow := crazyflow==0.4.0
rotorpy := --editable . rotorpy==3.0.0 foundation-policy
imitation := --editable . imitation==1.0.1
sb3 := --editable . stable-baselines3==2.9.2

$(PEERS)/%/installed:
	$(PYTHON) -m venv $(PEERS)/$*
	$(PEERS)/$*/bin/pip install --quiet --constraint constraints-dev.txt $($*)
	touch $@

bench-peers: setup $(foreach peer,crazyflow rotorpy imitation sb3,$(PEERS)/$(peer)/installed)
	$(BIN)/python benchmarks/simulator_speed.py $(PEERS)/crazyflow/bin/python
	$(BIN)/python benchmarks/single_step.py $(PEERS)/crazyflow/bin/python $(PEERS)/rotorpy/bin/python
	$(PEERS)/imitation/bin/python benchmarks/dagger_speed.py
	$(PEERS)/sb3/bin/python benchmarks/ppo_speed.py
	$(BIN)/python benchmarks/agile_in_rotorpy.py $(PEERS)/rotorpy/bin/python
	$(PEERS)/rotorpy/bin/python benchmarks/agile_tracking.py

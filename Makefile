# Everything here needs only Python (3.10 or later) and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint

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

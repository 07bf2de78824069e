PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test bench gpu

demo: .venv/demo.installed
	$(BIN)/workbench demo

# The short tests that need no real model and no shared images.
quick: .venv/dev.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto -m "not real"

test: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.interfaces

# Needs no network once the packages are installed.
gpu: .venv/dev.installed
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('no CUDA device')"
	$(BIN)/workbench doctor --bench
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks.peers --random-weights GPU
	$(BIN)/python -m benchmarks.device_audit

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[demo,$*]"
	touch $@

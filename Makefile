PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet

.PHONY: gpu demo test lint types

demo: .venv/base
	$(BIN)/python examples/demo.py

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --cov

# Needs a CUDA GPU, and downloads no model.
gpu: .venv/dev
	$(BIN)/python -m pytest tests/model -k cuda
	$(BIN)/python -m benchmarks.gpu

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy and the import rules cannot follow the folder mapping in pyproject.toml, so they read a copy
# laid out as installed.
types: .venv/dev
	rm -rf build/types && mkdir -p build/types
	cp -pR veraguard build/types/
	cp -pR trainer integrations build/types/veraguard/
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache -p veraguard
	cd build/types && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

.venv/base: pyproject.toml $(wildcard veraguard/model/fast/*.[ch])
	$(PYTHON) -m venv .venv
	$(INSTALL) torch==2.13.0
	$(INSTALL) --editable .
	touch $@

.venv/dev: .venv/base
	$(INSTALL) --editable '.[dev]'
	touch $@

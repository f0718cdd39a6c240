PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint types

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/python -m pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow the folder mapping in pyproject.toml, so it reads a copy laid out as installed.
types:
	rm -rf build/types && mkdir -p build/types
	cp -pR veraguard build/types/
	cp -pR trainer integrations build/types/veraguard/
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache -p veraguard

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

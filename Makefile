# Every target sets up .venv first, so Python and make are all that a machine needs.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks

demo: .venv/.has-steepest
	$(BIN)/steepest fit examples/data/flats_train.csv --target price \
		--test examples/data/flats_test.csv

# Many tests start Python anew, so the source is compiled first, wherever that is turned off.
test: .venv/.has-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

ROWS ?= all
benchmarks: .venv/.has-bench
	$(BIN)/python -m benchmarks $(ROWS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-steepest: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@

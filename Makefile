PYTHON ?= python3
BIN := .venv/bin
# The tests of a file share compiled functions, so they stay in one process.
PARALLEL := -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test lint test-oldest

demo: .venv/.installed
	$(BIN)/ratab demo

test: .venv/.installed-dev
	$(BIN)/pytest $(PARALLEL)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The tests, on the lower bounds of the dependencies.
test-oldest: .venv/.installed-dev
	$(BIN)/uv venv --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install --python .venv-oldest --resolution lowest-direct -e ".[dev]"
	.venv-oldest/bin/pytest $(PARALLEL)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -e ".[dev]"
	touch $@ .venv/.installed

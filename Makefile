# Each target sets up what it needs in .venv. EXTRAS=cuda12 or cuda13 adds CuPy.
PYTHON ?= python3
VENV ?= .venv
EXTRAS ?=
BIN := $(VENV)/bin

.PHONY: demo serve test test-slow lint format clean

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

serve: $(VENV)/.installed
	$(BIN)/ridgeid serve

test: $(VENV)/.installed-dev
	$(BIN)/pytest -m "not slow"

# Kills and restarts real clusters. Needs Linux, iproute2, strace and PostgreSQL.
# Where network namespaces are denied, the tests that need several nodes skip and say so.
test-slow: $(VENV)/.installed-dev
	$$(.ci/isolated true && echo .ci/isolated) $(BIN)/pytest -m slow -rs

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

clean:
	rm -rf $(VENV) dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ridgeid needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".$(EXTRAS:%=[%])"
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev,postgres$(EXTRAS:%=,%)]"
	@touch $@ $(VENV)/.installed

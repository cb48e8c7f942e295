# Each target does its own set-up, so all of them work in a fresh clone.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test lint fuzz tools clean

demo: $(VENV)/.installed
	$(BIN)/mcugen build examples/digits/digits.tflite --target cortex-m4

test: tools lint
	$(BIN)/python -m compileall -q mcugen  # many tests start mcugen anew, even where Python may not cache
	$(BIN)/pytest -n 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: tools $(VENV)/.installed-dev
	PYTHONPATH=tests $(BIN)/python -m fuzz --cases 20000
	PYTHONPATH=tests $(BIN)/python -m support.random_graphs --count 1000

tools:
	@sh .ci/install-tools

clean:
	rm -rf generated dist .mypy_cache .pytest_cache .ruff_cache .import_linter_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mcugen needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.installed

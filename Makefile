# Each target does its own set-up, so all of them work in a fresh clone.
PYTHON ?= python3
VENV ?= .venv
RUN = PATH="$(abspath $(VENV))/bin:$$PATH"

.PHONY: demo test lint fuzz tools clean

demo: $(VENV)/.installed
	$(RUN) mcugen build examples/digits/digits.tflite --target cortex-m4

test: tools lint
	$(RUN) pytest -n 2

lint: $(VENV)/.installed-dev
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

fuzz: tools $(VENV)/.installed-dev
	$(RUN) PYTHONPATH=tests python -m fuzz --cases 20000

tools:
	@sh .ci/install-tools

clean:
	rm -rf generated dist .mypy_cache .pytest_cache .ruff_cache .import_linter_cache .hypothesis

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mcugen needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/pip
	$(RUN) python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/bin/pip
	$(RUN) python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.installed

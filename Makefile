PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock
NPM := npm install --no-audit --no-fund --no-package-lock --loglevel=error --prefix
MODEL_HOME := $(CURDIR)/.cache/model
export EMBEDDING_MODEL ?= $(wildcard $(MODEL_HOME)/cache/models/*)

# Compiling the sources anew at each start would cost every command its speed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-extras test-bench test-web test-plugin test-host test-clients test-pond test-conformance lint proof lock clean

run: $(VENV)/.runtime  ## Search your history once, then serve until Ctrl-C
	@$(BIN)/pondpool demo

test: $(VENV)/.development  ## Run the tests
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test-extras: $(VENV)/.development  ## Download what some of those tests skip without
	$(NPM) tests/service/typescript
	PONDPOOL_HOME=$(MODEL_HOME) PONDPOOL_POND_MODE=builtin $(BIN)/pondpool model --no-embed

test-bench: $(VENV)/.development  ## Run each benchmark at a tiny size, for its answers alone
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m bench

test-web: $(VENV)/.development  ## Use the viewer in Chromium, which must be on PATH
	@command -v chromium >/dev/null || { echo "chromium is not on PATH"; exit 1; }
	$(BIN)/pytest -n 2 --dist worksteal -m web tests/web

test-plugin:  ## Check the types of all JavaScript, and run the plugin's own tests
	$(NPM) tests/plugin
	npm --prefix tests/plugin test

test-host: $(VENV)/.development  ## Test the plugin in both real OpenClaw releases
	$(BIN)/python -m tests.host $(HOST_FLAGS)

test-clients: $(VENV)/.development  ## Test with the real coding agents, on loopback alone
	$(BIN)/python -m tests.clients

test-pond: $(VENV)/.development  ## Test against the real pond, which must be on PATH
	@command -v pond >/dev/null || { echo "pond is not on PATH; see docs/pond.md"; exit 1; }
	$(BIN)/pytest -m pond

test-conformance: $(VENV)/.development  ## Run the official MCP conformance suite on `serve`
	$(NPM) tests/service/conformance
	$(BIN)/pytest -s tests/service/conformance/check.py

lint: $(VENV)/.development  ## Check style, types and import directions
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

proof: $(VENV)/.development  ## Measure pondpool beside pond
	$(BIN)/python -m bench proof

lock:  ## Pin the development environment anew
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o requirements.lock

clean:
	rm -rf $(VENV) .cache dist

$(VENV)/.runtime: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit("pondpool needs Python 3.11 or later: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	@echo "Setting up $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) hatchling editables
	@$(PIP) --no-build-isolation -e .
	@touch $@

$(VENV)/.development: $(VENV)/.runtime
	@echo "Adding the development tools"
	@$(PIP) -r requirements.lock
	@touch $@

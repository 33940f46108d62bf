PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lowest bench docs

demo: .venv/core
	$(BIN)/scenesim run small-squares

test: .venv/test
	$(BIN)/pytest -q -n auto

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The oldest versions that pyproject.toml allows, in an environment of their own.
lowest: .venv/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct \
		--only-binary :all: --requirements pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv/lowest --no-deps --reinstall .
	.ci/try-install .venv/lowest

bench: .venv/peers
	$(BIN)/python -m benchmarks

# The reference pages, from the source. A test fails while they are out of date.
docs: .venv/core
	$(BIN)/python -m docs.reference

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("scenesim needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Each of these files records that an extra is installed.
.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/peers: .venv/%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

.venv/uv: | $(BIN)/python
	$(BIN)/pip install --quiet uv
	touch $@

.venv/lint: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[lint,gl,cluster,video]'
	touch $@

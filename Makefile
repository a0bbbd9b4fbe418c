PYTHON ?= python3
BIN := .venv/bin
PYTEST_ARGS ?=

.PHONY: demo test test-slow test-clickhouse test-mysql test-path test-trino test-warehouses test-kubernetes test-oldest lint benchmark

demo: .venv/.product
	$(BIN)/rocwatch demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

test-slow: .venv/.dev
	$(BIN)/pytest -m slow --numprocesses 2 $(PYTEST_ARGS)

test-clickhouse test-mysql test-path test-trino: .venv/.dev
	$(BIN)/pytest -m $(@:test-%=%) $(PYTEST_ARGS)

test-kubernetes: .venv/.dev
	$(BIN)/pytest -m kubernetes $(PYTEST_ARGS)

# Their drivers hold back other packages, so they get an environment of their own.
test-warehouses: .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/warehouses
	$(BIN)/uv pip install --quiet --python .tools/warehouses --editable '.[bigquery,databricks,duckdb,mssql,redshift,snowflake]' \
		pytest scikit-learn sqlglot
	.tools/warehouses/bin/pytest -m warehouses $(PYTEST_ARGS) tests/warehouses

# The oldest release of each dependency that pyproject.toml allows.
test-oldest: .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/oldest
	$(BIN)/uv pip install --quiet --python .tools/oldest --resolution lowest-direct --editable '.[clickhouse,duckdb,mysql]'
	$(BIN)/uv pip install --quiet --python .tools/oldest jsonschema prometheus-client psutil pytest pytest-xdist scikit-learn standardwebhooks
	.tools/oldest/bin/pytest --numprocesses 2 --dist loadfile $(PYTEST_ARGS) \
		$(addprefix tests/,cli config measures notify pipeline source store daemon/test_serve.py web/test_pages.py)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.bench
	$(BIN)/python -m benchmarks.weekly

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv/.bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev,bench]'
	touch $@

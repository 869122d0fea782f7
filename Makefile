PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lowest kafka bench

demo: .venv/installed
	-$(BIN)/rulestream wordnet
	$(BIN)/rulestream demo

test: .venv/installed-for-tests
	-$(BIN)/rulestream wordnet
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The oldest releases that pyproject.toml allows.
lowest: export NUMBA_CACHE_DIR = $(CURDIR)/.venv-lowest/kernels
lowest: .venv-lowest/installed
	.venv-lowest/bin/rulestream demo
	.venv-lowest/bin/python -m tests.lowest

kafka: .venv/installed
	$(BIN)/python -m tests.broker

# The peers pin older libraries, so they get an environment of their own.
bench: .venv-bench/installed
	-.venv-bench/bin/rulestream wordnet
	.venv-bench/bin/python -m benchmarks $(ONLY)

.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --python $(@D) --resolution lowest-direct --editable ".[aws,dask,parquet,protobuf,sklearn]"
	touch $@

.venv/installed-for-tests: EXTRAS = [test]
.venv-bench/installed: EXTRAS = [bench]
.venv/installed .venv/installed-for-tests .venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@

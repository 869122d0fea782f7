PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint kafka bench

demo: .venv/with-core
	-$(BIN)/rulestream wordnet
	$(BIN)/rulestream demo

test: .venv/with-test
	-$(BIN)/rulestream wordnet
	$(BIN)/pytest

lint: .venv/with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/with-core
	$(BIN)/python -m tests.broker

bench: .venv/with-test .venv/with-bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@

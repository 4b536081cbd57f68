PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check

demo: .venv/.installed
	$(BIN)/xlingual demo out/demo

test: .venv/.test
	PATH="$(CURDIR)/$(BIN):$$PATH" OPENBLAS_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: .venv/.check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test .venv/.check: .venv/.%: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[test,$*]"
	touch $@

PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
LINKS := $(addprefix cilbench/,datasets methods protocols reports)

.PHONY: demo test lint pin reference

demo: .venv/installed
	$(BIN)/cilbench compare --all --dataset demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

pin: .venv/installed
	CILBENCH_PIN=1 $(BIN)/pytest tests/test_pinned.py

reference: .venv/installed
	$(BIN)/python docs/make_reference.py

# An old pip leaves out some of Avalanche's dependencies, which users get.
.venv/installed: pyproject.toml | $(LINKS)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --upgrade pip
	$(BIN)/pip install --editable '.[dev]'
	touch $@

# An sdist holds no links, and without them an editable install cannot find cilbench.datasets.
$(LINKS):
	ln -s ../$(@F) $@

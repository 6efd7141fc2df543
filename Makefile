PYTHON ?= python3
BIN := .venv/bin
INSTALLER ?= $(BIN)/python -m pip install
INSTALL := $(INSTALLER) --quiet --constraint constraints.txt --editable

.PHONY: install demo demo-ja test lint

install: .venv/.installed

demo: install
	$(BIN)/python examples/demo.py

demo-ja: install
	$(BIN)/python examples/demo.py --language ja

test: .venv/.installed-dev
	$(BIN)/python -m pytest --quiet --numprocesses auto --maxprocesses 4

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.installed

STUDY ?= demo
JOBS ?= 2
VERSION := $(shell cat .python-version)
SUPPORTED := import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")
PYTHON ?= python$(VERSION)
BIN := .venv/bin

.PHONY: study book test lint venv

study: .venv/.book
	$(BIN)/deep-prototypes run $(STUDY) --jobs $(JOBS)
	@$(MAKE) --no-print-directory book
	@echo "Report: $(CURDIR)/runs/$(basename $(notdir $(STUDY)))/report.html"

book: .venv/.book
	$(BIN)/jupyter-book build book --path-output . --all --warningiserror --keep-going --quiet
	@echo "Book:   $(CURDIR)/_build/html/index.html"

test: .venv/.dev
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

venv:
	@$(PYTHON) -c '$(SUPPORTED)' || { \
	  echo "The study needs Python $(VERSION), the newest that TensorFlow supports, and $(PYTHON) is not that."; \
	  echo "Install it, or give its path: make study PYTHON=/path/to/python"; exit 1; } >&2
	$(PYTHON) -m venv --clear .venv

# One stamp for each extra, so that the study does not wait for the test tools.
.venv/.%: pyproject.toml requirements.txt
	@$(BIN)/python -c '$(SUPPORTED)' 2>/dev/null || $(MAKE) --no-print-directory venv
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || $(BIN)/python -m ensurepip
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable ".[$*]"
	touch $@

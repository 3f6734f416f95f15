name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: Lint, book and every backend
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
      - run: make lint
      - run: make book
      - run: make test
      - run: .venv/bin/pip install --constraint requirements.txt torch
      - run: KERAS_BACKEND=jax .venv/bin/pytest tests/layers tests/training/test_steps.py
      - run: KERAS_BACKEND=torch .venv/bin/pytest tests/layers

  pinned:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
      - run: pip install --constraint requirements.txt --editable ".[test]"
      - run: pytest --numprocesses 2 --dist loadfile --ignore tests/book

  # The layers use some of Keras's internals, which a new release may move.
  newest:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: pip install --editable ".[test]"
      - run: pytest --numprocesses 2 --dist loadfile --ignore tests/book

name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install --editable ".[lint]"
      - run: ruff check .
      - run: ruff format --check .
      - run: mypy
      - run: lint-imports --no-cache

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install, which runs the smoke test where there is no host
        run: python deploy/install.py
      - run: python tests/run.py

  real-hosts:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: tests/rig/install-hosts.sh .hosts
      - name: Allow the loopback-only namespace
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          tests/rig/isolate.sh true
      - run: |
          AGENT_MEM_TEST_HOSTS="$PWD/.hosts/node_modules/.bin:$(dirname "$(command -v node)")" \
            python tests/run.py tests/hosts/test_real_hosts.py

# Builds the wheel and the tarball for each system, and keeps them as artifacts. It publishes nothing.
name: packages

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # A binary for Linux runs on the glibc that it was built on, and on later ones.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      # The crates' licence files are symbolic links.
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup default 1.95
      - run: scripts/package
      - name: Install the wheel, and check a new project
        run: |
          python -m pip install target/dist/*.whl
          crew new "$RUNNER_TEMP/my-crew"
          crew check "$RUNNER_TEMP/my-crew"
      - uses: actions/upload-artifact@v4
        with:
          name: crewkit-${{ matrix.system }}
          path: target/dist/*

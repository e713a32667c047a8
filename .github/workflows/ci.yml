name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # The stand-ins for AMD and Intel need Debian 12's Mesa and libraries.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: rust:1.100-bookworm
      # Ray keeps its objects in shared memory.
      options: --init --shm-size 4g
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      # The checkout belongs to the runner's user, and the container runs as root.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  # Metal on macOS; on Windows, DX12 through the WARP software adapter.
  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal --no-self-update && rustup default 1.100
      - run: cargo run --locked -- devices --check
      - run: scripts/test --no-fail-fast

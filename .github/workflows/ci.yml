name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    steps:
      # Without git, checkout unpacks an archive, and the linters and install tests need a clone.
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # tests/compat reads files from the first release.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/ullm/SmolLM2-135M-Instruct
            ~/.cache/ullm/test-data
          key: ci-${{ github.sha }}
          restore-keys: ci-
      - name: Download the public test data
        run: |
          folder=$(tests/fetch-data)
          echo "ULLM_TEST_DATA=$folder" >> "$GITHUB_ENV"
      - run: bash .ci/run

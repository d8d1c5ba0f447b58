name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 180
    steps:
      # Without git, checkout unpacks an archive, which has no commit to name or to date files by.
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates gh git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Check that the tag is the version
        run: grep -F "project(ullm VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - run: tools/release build/downloads
      - name: Attach the downloads to the tag's release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1 ||
            gh release create "$GITHUB_REF_NAME" --title "ullm ${GITHUB_REF_NAME#v}" --notes-file CHANGELOG.md
          gh release upload "$GITHUB_REF_NAME" build/downloads/* --clobber

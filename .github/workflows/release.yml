# Pushing a tag such as v0.1.0 drafts a release with each system's archive and the Maven repository.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
    test:
    uses: ./.github/workflows/check.yml

  package:
    strategy:
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    steps:
            - uses: actions/checkout@v5
      - run: grep -qxF "  <version>${GITHUB_REF_NAME#v}</version>" <(tr -d '\r' <pom.xml)
      - uses: actions/setup-java@v5
        with: { distribution: temurin, java-version: 25 }
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - run: pip install ziglang==0.15.2
      - run: ZIG="python -m ziglang" sh packaging/package.sh
      - name: Run a model from the archive
        run: |
          mkdir unpacked && tar -xzf dist/adder-*.tar.gz -C unpacked --strip-components=1
          unpacked/bin/adder run HuggingFaceTB/SmolLM2-135M-Instruct "What is the capital of France?" --temperature 0 | grep Paris
      - if: matrix.system == 'ubuntu-24.04'
        run: tar -czf dist/adder-maven.tar.gz -C dist maven
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist/*.tar.gz
  draft:
    needs: [test, package]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: { merge-multiple: true }
      - run: sha256sum -- *.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes --repo "$GITHUB_REPOSITORY" -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

# A tag such as v0.1.0 publishes the wheels and the archives. A manual run only builds them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-node@v4
        with:
          node-version: "26"
      # The build container gets a copy of the checkout, so it needs no Node.js of its own.
      - name: Fetch DuckDB's library
        run: scripts/fetch-duckdb duckdb-library
      - name: Build the wheel on manylinux_2_28, install it and run the demo
        run: pipx run 'cibuildwheel>=3,<4' --output-dir dist
        env:
          # The one wheel serves every Python.
          CIBW_BUILD: cp311-manylinux_*
          CIBW_MANYLINUX_X86_64_IMAGE: manylinux_2_28
          CIBW_MANYLINUX_AARCH64_IMAGE: manylinux_2_28
          CIBW_BEFORE_ALL: >-
            curl --proto =https --fail --silent https://sh.rustup.rs |
            sh -s -- -y --profile minimal --default-toolchain 1.100
          CIBW_ENVIRONMENT: PATH=$HOME/.cargo/bin:$PATH DUCKDB_LIB_DIR=/project/duckdb-library
          # The library is in the wheel already, and the build works out the tag.
          CIBW_REPAIR_WHEEL_COMMAND: ""
          CIBW_TEST_COMMAND: >-
            tablefile load {project}/examples/reports/ --sql-file {project}/sql/acme.sql --partition-by dt --dest out/
      - name: Repack it as an archive
        run: scripts/write-archive dist/*manylinux_2_28_*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: files
      - name: Make the GitHub release
        run: |
          mkdir dist && cp files/*.whl dist/
          (cd files && sha256sum -- *.whl *.tar.gz >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" files/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1

name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
    runs-on: ${{ matrix.runner }}
    # The binary needs a glibc as new as the one it was linked with, so this is an old one: 2.36.
    container: rust:1.95-bookworm
    defaults:
      run:
        shell: bash
    env:
      NAME: sluicegate-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: apt-get update && apt-get install --yes --no-install-recommends jq
      - name: Check that the tag is the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')"
      - run: cargo build --locked --profile dist --features postgres-tls,temporal
      - run: packaging/smoke-test target/dist/sluicegate
      - name: Pack
        run: |
          mkdir -p "$NAME/completions" "$NAME/licenses"
          cp -r target/dist/sluicegate packaging/sluicegate.service LICENSE README.md CHANGELOG.md docs "$NAME"
          for vendored in static/vendor/*; do cp "$vendored/LICENSE" "$NAME/licenses/${vendored##*/}"; done
          for shell in bash zsh fish; do "$NAME/sluicegate" completions "$shell" >"$NAME/completions/sluicegate.$shell"; done
          tar --create --gzip --file "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.NAME }}.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum sluicegate-*.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" sluicegate-*.tar.gz SHA256SUMS --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

# Builds the npm package and tries it on three systems. A tag such as v0.1.0 also publishes it, on npm and
# in a GitHub release, and the playground.
# The repository needs the secret NPM_TOKEN, and GitHub Pages set to deploy from Actions, with tags allowed to deploy.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - name: Put the runner's conda on PATH
        run: echo "$CONDA/condabin" >>"$GITHUB_PATH"
      - run: make tarball playground-site
      - uses: actions/upload-artifact@v6
        with:
          name: package
          path: build/netkiln-*.tgz
          if-no-files-found: error
      - uses: actions/upload-pages-artifact@v4
        with:
          path: build/playground

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        node: ["20.16.0", current]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    env:
      # Ubuntu lets only its packaged browsers make a sandbox. Elsewhere the package must find one by itself.
      NETKILN_BROWSER: ${{ matrix.os == 'ubuntu-latest' && 'google-chrome' || '' }}
    steps:
      - uses: actions/checkout@v6
        with:
          path: source
          sparse-checkout: tests/npm
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
      - uses: actions/download-artifact@v7
        with:
          name: package
      - name: Install the tarball in an empty project
        run: |
          echo '{}' >package.json
          npm install ./netkiln-*.tgz
          npx --no-install convert-model --version
      - run: node source/tests/npm/smoke.js wasm,webgl

  publish-package:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-node@v6
        with:
          node-version: lts/*
          registry-url: https://registry.npmjs.org
      - uses: actions/download-artifact@v7
        with:
          name: package
      - run: npm publish ./netkiln-*.tgz
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}

  publish-release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: package
      # The release exists already if the tag was made with it, or if this job runs again.
      - name: Attach the tarball to the tag's release
        run: |
          if gh release view "$GITHUB_REF_NAME" >/dev/null; then
            gh release upload "$GITHUB_REF_NAME" ./netkiln-*.tgz --clobber
          else
            gh release create "$GITHUB_REF_NAME" ./netkiln-*.tgz --verify-tag --generate-notes
          fi

  publish-playground:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4

# Translates the guest once, then runs the artifact on a machine that has only the runtime package.
# Set the repository variable RVBOX_PACKAGES to the URL of a folder that holds rvbox's Debian packages.
name: guests
on: [push, pull_request]

env:
  PACKAGES: ${{ vars.RVBOX_PACKAGES }}
  RVBOX_VERSION: 0.4.0

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:12
    env:
      RVBOX_CACHE_DIR: /var/cache/rvbox
    steps:
      - name: Install rvbox and the cross compiler
        run: |
          apt-get update
          apt-get install -y build-essential cmake curl git ninja-build zstd
          for part in runtime compiler dev; do
            curl -fsSL "$PACKAGES/rvbox-${part}_${RVBOX_VERSION}_amd64.deb" -o "/tmp/$part.deb"
          done
          apt-get install -y /tmp/*.deb gcc-riscv64-linux-gnu libc6-dev-riscv64-cross
      - uses: actions/checkout@v4
      # With the last build's cache, only the functions that changed are translated.
      - uses: actions/cache@v4
        with:
          path: /var/cache/rvbox
          key: rvbox-${{ env.RVBOX_VERSION }}-${{ github.sha }}
          restore-keys: rvbox-${{ env.RVBOX_VERSION }}-
      - run: cmake -G Ninja -B build && cmake --build build && ctest --test-dir build --output-on-failure
      - uses: actions/upload-artifact@v4
        with:
          name: guests
          path: build/*.rvbox

  run:
    needs: build
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - name: Install the runtime alone
        run: |
          apt-get update
          apt-get install -y curl
          curl -fsSL "$PACKAGES/rvbox-runtime_${RVBOX_VERSION}_amd64.deb" -o /tmp/runtime.deb
          apt-get install -y /tmp/runtime.deb
      - uses: actions/download-artifact@v4
        with:
          name: guests
      - run: rvbox exec --timeout 10 wordcount.rvbox </etc/os-release

# shellcheck shell=bash
# use_firmware XLEN: tells rvbox-boot where the firmware is. Debian 12 has none for RV32, so that is Debian 13's.
use_firmware() {
    unset RVBOX_FIRMWARE
    [ "$1" = 32 ] || return 0
    RVBOX_FIRMWARE=$("$(dirname "${BASH_SOURCE[0]}")/../../ci/debian-fetch" riscv64 opensbi)
    export RVBOX_FIRMWARE+=/usr/lib/riscv32-linux-gnu/opensbi/generic/fw_dynamic.bin
}

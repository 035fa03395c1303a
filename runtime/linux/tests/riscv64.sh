#!/usr/bin/env bash
# rvbox-riscv64 with QEMU's command line, under binfmt_misc and in a bare root; and `rvbox run --root`.
. "$(dirname "$0")/../../../ci/guest/check.sh"

chmod 755 "$scratch"
mkdir -p "$scratch"/{root/{data,cache},misc,sysroot}
cp linux-cases.elf "$scratch/root/cases"
cp linux-dynamic.elf linux-entry.elf "$scratch/root"
cp "$build"/bin/rvbox{,-riscv64} "$scratch"
cd "$scratch"
ln -s rvbox-riscv64 qemu-riscv64
qemu=$scratch/qemu-riscv64 release=$(uname -r)
ulimit -Ss 8192

# prints WANTED COMMAND...
prints() {
    expect "$*" 0 -- "${@:2}"
    [ "$(cat out)" = "$1" ] || fail "${*:2}: printed $(cat out), not $1"
}

prints "name 9.9 2048 0" "$qemu" -0 name -r 9.9 -s 2M -cpu rv64,zbb=true root/cases print_start
[ ! -s err ] || fail "honoured options print $(cat err)"
prints "again 9.9 64 0" env QEMU_UNAME=9.9 QEMU_STACK_SIZE=0x10000 "$qemu" root/cases exec_arguments root/cases again print_start
prints "root/cases $release 32768 0" prlimit --stack=33554432: "$qemu" --memory=1g -- root/cases print_start
prints "$scratch B=2 D=5 A=6" env -i A=1 B=2 "$qemu" -E C=3,D=4 -U A,C -E D=5,A=6 root/cases print_environment
expect "-strace" 1 'exit_group\(257\)' -- "$qemu" -strace root/cases exit_257
expect "what is not honoured" 1 '-g is not' 'QEMU_LOG is not' 'zbc=true is not' -- \
    env QEMU_LOG=in_asm "$qemu" -g 1234 -cpu max,zbc=true root/cases exit_257
expect "an unknown option" 125 'unknown option -x' -- "$qemu" -x root/cases
expect "60,000 mappings" 0 -- ./rvbox run root/cases many_mappings
expect "a missing dynamic linker" 1 -- ./rvbox run -L sysroot --dir root:/r root/cases exec_arguments /r/linux-dynamic.elf x
[ "$(cat out)" = ENOENT ] || fail "a missing dynamic linker gives $(cat out)"
echo 'void _start(void) {}' | riscv64-linux-gnu-gcc -nostdlib -xc - -Wl,--dynamic-linker=/../../bin/sh -o root/prying
expect "a dynamic linker outside the sysroot" 1 -- ./rvbox run --dir root:/r root/cases exec_arguments /r/prying x
mkfifo fifo
"$qemu" root/cases close_streams_and_read fifo 2>&1 | { timeout 60 cat && : >fifo; } || fail "a closed stream stays open"

as_user=()
[ "$(id -u)" != 0 ] || { chown 65534 root/data && as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups); }
in_root=("${as_user[@]}" ./rvbox run --cache none --root root)
ln -s /cases root/link
expect "installing under --root" 0 -- "${in_root[@]}" /link install_files /data
prints "x $release 8192 0" "${in_root[@]}" /cases exec_arguments /link x print_start
expect "the host's /proc under --root" 0 -- "${in_root[@]}" /cases read_argument /proc/self/root/proc/uptime
expect "the host's files under --root" 1 -- "${in_root[@]}" /cases read_argument "$scratch/rvbox"

# An effective ID that is not the real one makes the kernel set AT_SECURE.
if [ "$(id -u)" = 0 ]; then
    prints "root/cases $release 8192 1" env QEMU_UNAME=9.9 RVBOX_CACHE_SIZE=bad setpriv --ruid 65534 "$qemu" root/cases print_start
fi

if ! unshare -Urm mount -t binfmt_misc none misc 2>/dev/null; then
    ((failures)) || exit 77 # it needs Linux 6.7, and user namespaces
    finish
fi

mkdir fresh
expect "a writable folder under -L /" 0 -- unshare -Ur "$qemu" -L / root/cases install_files "$scratch/fresh"
prints "x $release 8192 0" unshare -Ur "$qemu" root/cases chroot_and_exec_arguments root /cases x print_start
expect "no /proc and no binfmt_misc" 1 'mount /proc' -- unshare -Urm sh -c \
    'mount -t tmpfs none /proc && exec "$@"' sh "$qemu" root/cases exec_arguments root/cases x

# in_bare_root COMMAND...: with the shipped registration, in a namespace of its own.
# shellcheck disable=SC2317  # `expect` calls it.
in_bare_root() {
    # shellcheck disable=SC2016  # The inner shell expands them.
    unshare -Urm sh -c 'mount -t binfmt_misc none misc && printf %s "$0" >misc/register && exec unshare -R root "$@"' \
        "$(sed "s|@BINDIR@|$scratch|" "$root/ci/package/binfmt.conf.in")" "$@"
}
prints "-E $release 8192 0" in_bare_root /cases exec_arguments /proc/self/exe -E print_start
mkdir root/bare
expect "installing with no /proc" 0 -- in_bare_root /cases install_files /bare

"$build/bin/rvbox" cache warm --cache root/cache root/linux-entry.elf
expect "a cache with no translator" 0 'from the cache: 1' -- "$qemu" --cache=root/cache --stats root/linux-entry.elf one
finish

# shellcheck shell=bash disable=SC2034,SC2154  # Shares its variables with ci/bench.
# The benchmark programs and how each is built.

core_programs=(bzip2 zstd fp fib stb lua sqlite)
wider_programs=(xml box2d sha regex)
# Never profile these or tune for them: they show whether the speed of the others carries over.
set_aside_programs=(brotli deflate duktape resize)
small_programs=(longjmp exceptions swapcontext indirect arrays rounding)

# library_NAME adds to $inputs what the driver NAME.c or NAME.cc is compiled with. It runs in the folder of
# the build, and may choose another $toolchain.

use_source() {
    src=$("$root/ci/debian-fetch" source "$1")
}

library_bzip2() {
    use_source bzip2
    inputs+=(-I"$src" "$src"/{blocksort,bzlib,compress,crctable,decompress,huffman,randtable}.c)
}

library_zstd() {
    use_source libzstd
    inputs+=(-DZSTD_DISABLE_ASM -DZSTD_NO_INTRINSICS -DDYNAMIC_BMI2=0 -I"$src/lib"
        "$src"/lib/{common,compress,decompress}/*.c)
}

library_lua() {
    use_source lua5.4
    echo '#define DEB_HOST_MULTIARCH "none"' >lua5.4-deb-multiarch.h
    inputs+=(-I. -I"$src/src")
    for file in "$src"/src/*.c; do [[ $file == */lua?(c).c ]] || inputs+=("$file"); done
}

library_sqlite() {
    use_source sqlite3
    (mkdir amalgamation && cd amalgamation && "$src/configure" && make sqlite3.c) >/dev/null
    inputs+=(-DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -Iamalgamation amalgamation/sqlite3.c
        "$src/test/speedtest1.c")
}

library_xml() {
    use_source tinyxml2
    inputs+=(-I"$src" "$src/tinyxml2.cpp")
}

library_box2d() {
    use_source box2d
    inputs+=(-DNDEBUG -I"$src/include" -I"$src/src" "$src"/src/{collision,common,dynamics}/*.cpp)
}

library_sha() {
    use_source nettle
    ln -s "$src" nettle
    inputs+=(-I. "$src"/{sha{1,256,512}{,-compress},sha3{,-256,-permute},write-be32,write-le64,memxor}.c)
}

library_regex() {
    use_source pcre2
    cp "$src/src/config.h.generic" config.h
    cp "$src/src/pcre2.h.generic" pcre2.h
    cp "$src/src/pcre2_chartables.c.dist" chartables.c
    inputs+=(-DHAVE_CONFIG_H -DHAVE_MEMMOVE -DPCRE2_CODE_UNIT_WIDTH=8 -I. -I"$src/src" chartables.c
        "$src"/src/pcre2_{auto_possess,compile,context,find_bracket,match,match_data,newline}.c
        "$src"/src/pcre2_{script_run,string_utils,study,tables,ucd,valid_utf}.c)
}

library_brotli() {
    use_source brotli
    toolchain=clang
    inputs+=(-I"$src/c/include" "$src"/c/{common,dec,enc}/*.c)
}

library_deflate() {
    use_source libdeflate
    # An empty lib/x86/ leaves the native build with the same portable C as the guest.
    cp -r "$src"/{lib,*.h} .
    truncate -s 0 lib/x86/*_impl.h
    inputs+=(-I. lib/*.c lib/x86/cpu_features.c)
}

library_duktape() {
    use_source duktape
    inputs+=(-I"$src/src" "$src/src/duktape.c")
}

# Builds guest.elf (stripped), symbols.elf and native, and records what the guest prints under qemu-riscv64.
build_program() {
    local name=$1 toolchain=gcc inputs=("$root/ci/benchmarks/$1".c?(c)) guest_cc native_cc
    echo "Building $name"
    if declare -F "library_$name" >/dev/null; then "library_$name"; fi
    [[ ${inputs[0]} != *.cc ]] || toolchain=g++
    case $toolchain in
    clang) guest_cc=(clang-22 --target=riscv64-linux-gnu -march=rv64gc) native_cc=(clang-22) ;;
    *) guest_cc=("riscv64-linux-gnu-$toolchain") native_cc=("$toolchain") ;;
    esac
    "${guest_cc[@]}" -O2 -static -w "${inputs[@]}" -idirafter /usr/include -lm -o symbols.elf
    "${native_cc[@]}" -O2 -static -w "${inputs[@]}" -lm -o native
    riscv64-linux-gnu-strip symbols.elf -o guest.elf
    set_arguments "$name"
    qemu-riscv64 guest.elf "${arguments[@]}" | stable_output "$name" >expected
}

set_arguments() {
    arguments=()
    [ "$1" != sqlite ] || arguments=(--memdb --size 25 --verify)
}

# Passes on the part of a program's output that is the same in every run.
stable_output() {
    if [ "$1" = sqlite ]; then grep '^Verification Hash'; else cat; fi
}

# Prints the folder that holds a program, building it first if its driver or recipe has changed.
program_folder() {
    local key
    key=$({
        cat "$root/ci/benchmarks/"{inputs.h,"$1".c?(c)}
        declare -f build_program set_arguments "library_$1" || true
    } | digest)
    cached "bench/$1-$key" build_program "$1"
}

# shellcheck shell=bash disable=SC2016,SC2034,SC2154  # Guests expand the scripts; callers share the variables.
# Real work for a distribution's programs, shared by the debian suite and ci/bench-linux.

programs=(bash busybox python3 perl lua5.4 sqlite3 xz zstd jq rg go)

make_inputs() {
    awk 'BEGIN { for (i = 0; i < 400000; i++) printf "%x %d user%d@host%d.example\n", i * 7919 % 1000003, i * i % 65521, i % 977, i % 31 }' >text
    head -n 60000 text | awk '{ printf "{\"id\":\"%s\",\"n\":%d,\"who\":{\"mail\":\"%s\"}}\n", $1, $2, $3 }' >json
    GOOS=linux GOARCH=riscv64 GOCACHE=$build/go-cache go build -o go "$go_source"
}

# Sets $sysroot, and $inputs to a folder that is the programs' working directory.
prepare_programs() {
    go_source=$root/runtime/linux/tests/guests/goroutines.go
    sysroot=$("$root/ci/debian-fetch" riscv64 bash busybox python3 perl lua5.4 sqlite3 xz-utils zstd jq ripgrep)
    inputs=$(cached "debian-programs/$(cat "${BASH_SOURCE[0]}" "$go_source" | digest)" make_inputs)
}

# program_command NAME: sets $command to a program's path and arguments.
program_command() {
    command=("$sysroot/usr/bin/$1")
    case $1 in
    bash) command+=(-c 'declare -A seen; f() { seen[${1##*@}]=$(($2 + ${seen[${1##*@}]:-0})); }
        mapfile -tn 20000 lines <text
        for line in "${lines[@]}"; do set -- $line; [[ $1 =~ ^[0-9]+$ ]] || f "$3" "$2"; done
        for i in {0..30}; do printf "%s %s\n" $i "$(echo "${seen[host$i.example]}")"; done') ;;
    busybox) command+=(awk 'NR > 150000 { exit } { sum[substr($1, 1, 2)] += $2 / 7; n += gsub(/[0-9]+/, "#") }
        END { print n, sum["a0"], sum["42"] }' text) ;;
    python3) command+=(-I -B -c 'import collections, json, math, re, threading
rows = [json.loads(line) for line in open("json")]
counts = collections.Counter(re.sub(r"\d+@", "@", row["who"]["mail"]) for row in rows)
def work(): print(sum(math.sin(i) * (i % 7) for i in range(500000)))
thread = threading.Thread(target=work); thread.start(); thread.join()
print(counts.most_common(3), sorted(rows, key=lambda row: (row["n"], row["id"]))[777], 7 ** 3000 % 10 ** 40)') ;;
    perl) command+=(-MList::Util=sum -ne '/^(\w+) (\d+) (\w+)@/ and push @{$by{$3}}, $2 * 1.5; last if $. > 200000;
        END { printf "%s %.1f\n", $_, sum(sort { $a <=> $b } @{$by{$_}}) for sort keys %by }' text) ;;
    lua5.4) command+=(-e 'local words, sum = {}, 0
        for line in io.lines("text") do words[#words + 1] = line:match("^%x+"):upper(); if #words == 100000 then break end end
        table.sort(words, function(a, b) return a > b end)
        for i = 1, 3000000 do sum = sum + i % 11 / 3 end
        print(words[1234], #table.concat(words), sum)') ;;
    sqlite3) command+=(-init /dev/null :memory: 'pragma temp_store = memory; create table t(id, n integer, mail);' '.separator " "' '.import text t'
        'create index i on t(mail, n); select mail, count(*), avg(n) from t group by mail order by 3 desc, 1 limit 20;') ;;
    xz) command+=(-c -2 -T2 text) ;;
    zstd) command+=(-c -9 -T2 text) ;;
    jq) command+=(-s -c 'group_by(.n % 100) | map({ n: length, top: max_by(.n).who.mail | ascii_upcase })' json) ;;
    rg) command+=(--no-config --sort path -o -r '$2:$1' '(\w*a\w*f) \d*(\d\d) user\d+@' text json) ;;
    go) command=("$inputs/go" 14) ;;
    esac
}

# shellcheck shell=bash
# Completion for bash. Options come from `rvbox COMMAND --help`, so they cannot fall behind.

_rvbox() {
    local word=$2 previous=$3 command=("${COMP_WORDS[1]}") choices=
    [[ ${command[0]} != cache || ${COMP_WORDS[2]-} != warm ]] || command+=(warm)
    if ((COMP_CWORD == 1)); then
        choices='run compile exec call inspect verify cache boot help --help --version'
    elif [[ $word == -* ]]; then
        choices=$("$1" "${command[@]}" --help 2>/dev/null | sed -n 's/^ \+\(-., \)\?\(--[-a-z0-9]*\).*/\2/p')
    else
        case $previous in
        cache) ((COMP_CWORD != 2)) || choices='dir list warm prune clear' ;;
        --target) choices='x86_64 aarch64' ;;
        --cpu) choices='baseline native x86-64 x86-64-v2 x86-64-v3 x86-64-v4 armv8-a armv8.1-a' ;;
        --emit) choices='artifact obj llvm asm' ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _rvbox rvbox

# Bash completion for coro. Verbs and options come from its own help, so they cannot go stale.

_coro()
{
    local coro=$1 word=$2 previous=$3 choices
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        choices="$("$coro" --help | sed -n '/^Verbs:/,/^$/s/^  \([a-z]*\) .*/\1/p') --help --version"
    else
        case $previous in
        -p | --pid) choices=$(cd /proc && echo [0-9]*) ;;
        --state) choices="unstarted suspended running finished" ;;
        --sysroot | --debug-dir)
            mapfile -t COMPREPLY < <(compgen -d -- "$word")
            return
            ;;
        *)
            # With no reply, Bash offers file names.
            [[ $word == -* && ${COMP_WORDS[1]} != gdb ]] || return 0
            choices=$("$coro" help "${COMP_WORDS[1]}" 2>/dev/null |
                sed -n '/^Options:/,/^$/s/^ *\(-., \)\?\(--[a-z-]*\).*/\2/p')
            ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -o filenames -F _coro coro

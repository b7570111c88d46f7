# Bash completion for tapline. Options come from --help, formats and backends from the installed plugins, and
# functions and variables from the target on the command line.
# shellcheck shell=bash

# Usage: _tapline_offer WORD [LEAD] <CANDIDATES
# Names come from the traced files, so they are matched as text (compgen -W would expand them), and those with a
# character that the shell treats specially are left out.
_tapline_offer()
{
	local candidate
	while IFS= read -r candidate; do
		[[ $candidate == "$1"* && $candidate != *[^[:alnum:]_.:-]* ]] && COMPREPLY+=("${2-}$candidate")
	done
}

_tapline_plugins()
{
	_tapline_offer "$cur" < <("$tapline" plugins 2>/dev/null | sed -n "s/^$1 \([^: ]*\).*/\1/p")
}

_tapline_options()
{
	_tapline_offer "$cur" < <("$tapline" "$@" --help 2>/dev/null |
		sed -n 's/^ \{1,8\}\(-.*\)/\1/p' | sed 's/  .*//; s/--\[no-\]\([a-z-]*\)/--\1 --no-\1/' |
		grep -oE -- '--[a-z][a-z-]*' | sort -u)
}

# Fills the caller's "target" with the options that choose what is traced.
_tapline_target()
{
	local i value
	for ((i = 2; i < ${#words[@]}; i++)); do
		case ${words[i]} in
		--) break ;;
		-[kmx] | --vmlinux | --module | --exec | --sysroot)
			value=${words[i + 1]-}
			value=${value//[\"\']/}
			target+=("${words[i]}" "${value/#\~\//$HOME/}")
			;;
		-[kmx]?* | --vmlinux=* | --module=* | --exec=* | --sysroot=*) target+=("${words[i]}") ;;
		esac
	done
}

_tapline_probe()
{
	local target=() text=${cur#[\"\']}
	_tapline_target
	if [[ $text == *' '* ]]; then
		local point=${text%% *}
		point=${point#*=}
		_tapline_offer "${text##* }" "${text% *} " < <("$tapline" probe "${target[@]}" -V "${point%\%*}" 2>/dev/null |
			awk -F '\t' '/^\t\t/ { print $NF }' | sort -u)
		return
	fi
	# Outside quotes, the shell replaces only what follows the '=' of EVENT=FUNCTION.
	local name=${text#*=} lead=
	[[ $text == "$cur" ]] || lead=${text%"$name"}
	_tapline_offer "$name" "$lead" < <("$tapline" probe "${target[@]}" -F --filter "$name*" 2>/dev/null)
	if [[ $text == "$cur" ]]; then
		__ltrim_colon_completions "$name"
	fi
}

_tapline_tracepoints()
{
	_tapline_offer "$cur" 2>/dev/null </sys/kernel/tracing/available_events
	__ltrim_colon_completions "$cur"
}

_tapline()
{
	# shellcheck disable=SC2034 # _init_completion sets "split"
	local cur prev words cword split i
	_init_completion -s -n : || return
	local tapline=${words[0]/#\~\//$HOME/} command=${words[1]}

	if ((cword == 1)); then
		_tapline_offer "$cur" < <(printf '%s\n' trace why graph probe report plugins --help --version)
		return
	fi
	for ((i = 2; i < ${#COMP_WORDS[@]} && i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	case $command:$prev in
	*:-[ciko] | *:--config | *:--input | *:--vmlinux | *:--output) _filedir ;;
	*:-x | *:--exec)
		_filedir
		[[ -z $cur || $cur == */* ]] || _tapline_offer "$cur" < <(compgen -c -- "$cur")
		;;
	*:--ssh) _known_hosts_real -a -- "$cur" ;;
	*:--remote) _tapline_offer "$cur" < <(compgen -c -- "$cur") ;;
	*:-s | *:--source | *:--sysroot) _filedir -d ;;
	*:-m | *:--module)
		if [[ $cur == */* ]]; then
			_filedir
		else
			_tapline_offer "$cur" < <(cut -d ' ' -f 1 /proc/modules 2>/dev/null)
		fi
		;;
	*:-p | *:--pid | *:--target-ns) _pids ;;
	*:-b | *:--backend) _tapline_plugins backend ;;
	*:--format) _tapline_plugins output ;;
	*:--stack) _tapline_offer "$cur" < <(printf '%s\n' dwarf fp none) ;;
	*:-e | *:--event) _tapline_tracepoints ;;
	*:--where | *:--count | *:--duration | *:--hist | *:--weight | *:--set | *:--filter | *:--max-probes) ;;
	*:--by | *:--sum | *:--top | *:--interval | *:--depth | *:--link-timeout) ;;
	*:--stack-depth | *:--stack-size | *:--use) ;;
	probe:-d | probe:--del) _tapline_offer "$cur" < <("$tapline" probe -l 2>/dev/null | awk '{ print $1 }') &&
		__ltrim_colon_completions "$cur" ;;
	*)
		if [[ $cur == -* ]]; then
			_tapline_options "$command"
		elif [[ $command == @(trace|why|graph|probe) ]]; then
			_tapline_probe
		fi
		;;
	esac
} && complete -F _tapline tapline

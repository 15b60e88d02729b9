# Bash completion for sandlock. Commands and flags are read from its --help.
# shellcheck shell=bash

_sandlock_reply() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_sandlock_files() {
	compopt -o filenames 2> /dev/null
	_sandlock_reply "$1"
}

# What the flag takes, as --help names it; nothing if it takes no value.
_sandlock_value_of() {
	sed -nE "s/^ +(-[A-Za-z], )?(--[a-z-]+) ([A-Z]+|[a-z]+\|[a-z|]+)( .*)?$/ \1\2 \3/p" <<< "$2" |
		grep -F -e " $1 " -e " $1, " | sed 's/.* //'
}

_sandlock_run() {
	local i
	for ((i = 2; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		--) ((i++)) && break ;;
		=) ((i++)) ;;
		-*) [[ ${COMP_WORDS[i + 1]} == = || ! $(_sandlock_value_of "${COMP_WORDS[i]}" "$1") ]] ||
			((i++)) ;;
		*) break ;;
		esac
	done
	if ((i < COMP_CWORD)); then
		_sandlock_files -f
	elif ((i == COMP_CWORD)) && [[ ${COMP_WORDS[i]} != -* ]]; then
		_sandlock_reply -c
	else
		return 1
	fi
}

_sandlock() {
	local command=${COMP_WORDS[1]} flag=${COMP_WORDS[COMP_CWORD - 1]} help value
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_sandlock_reply -W "--help --version $(sandlock --help | awk '/^  [a-z]/ { print $1 }')"
		return
	fi
	if [[ $command == manage ]] && ((COMP_CWORD == 2)); then
		_sandlock_reply -W "$(sandlock manage --help | sed -n 1p | grep -oP '(\(|\| )\K[a-z]+')"
		return
	fi
	# Only collect has no command of its own.
	[[ $command != manage || ${COMP_WORDS[2]} == collect ]] || command=${COMP_WORDS[2]}
	help=$(sandlock "$command" --help 2> /dev/null) || return
	[[ $command =~ ^(run|why|learn)$ ]] && _sandlock_run "$help" && return

	[[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
	value=$(_sandlock_value_of "$flag" "$help")
	# Its names are listed beneath it.
	[[ $flag != --allow ]] || value=$(sed -nE 's/^ {8}([a-z_]+)  .*/\1/p' <<< "$help" | tr '\n' '|')
	[[ $flag != --host ]] || value=HOSTNAME
	case $value in
	HOSTNAME) _sandlock_reply -A hostname ;;
	PATH | FILE) _sandlock_files -f ;;
	D | DIR) _sandlock_files -d ;;
	G) _sandlock_reply -g ;;
	USER) _sandlock_reply -u ;;
	*'|'*) _sandlock_reply -W "${value//|/ }" ;;
	?*) ;;
	*)
		if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
			_sandlock_reply -W "$(sed -nE 's/^ +(-[A-Za-z], )?(--[a-z-]+).*/\2/p' <<< "$help")"
		elif [[ $command == edit ]]; then
			_sandlock_files -f
		elif [[ $command != check ]]; then
			_sandlock_reply -u
		fi
		;;
	esac
}

complete -F _sandlock sandlock

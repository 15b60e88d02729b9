# shellcheck shell=sh
# The setting start_in of sandlock.conf(5). sshd, login and su change to the home folder after
# PAM has run, so the login shell has to do this itself.
if [ -n "${SANDLOCK_START_IN-}" ]; then
	case $- in
	*i*) cd -- "$SANDLOCK_START_IN" || : ;;
	esac
	unset SANDLOCK_START_IN
fi

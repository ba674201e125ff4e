#!/bin/sh
# Installs, with the system's package manager, whichever of the named prerequisites are missing.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

present() {
	case $1 in
	postgres)
		for initdb in /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb /usr/lib/postgresql*/bin/initdb; do
			[ -x "$initdb" ] && return
		done
		has initdb ;;
	node) has node && has npm ;;
	chromium) has "${CHROMIUM:-chromium}" || has chromium-browser || has google-chrome ;;
	python) has python3 ;;
	venv) python3 -c 'import ensurepip' 2>/dev/null ;;
	pepper) has salt-pepper || has pepper ;;
	*) has "$1" ;;
	esac
}

packages_for() {
	case $manager:$1 in
	apt-get:postgres) echo postgresql ;;
	*:postgres) echo postgresql-server ;;
	*:node) echo nodejs npm ;;
	apt-get:cc) echo gcc libc6-dev ;;
	*:cc) echo gcc ;;
	apt-get:venv) echo python3-venv ;;
	*:python | *:venv) echo python3 ;;
	*:pepper) echo salt-pepper ;;
	*) echo "$1" ;;
	esac
}

manager=
for candidate in zypper dnf apt-get; do
	has $candidate && manager=$candidate
done

packages=
for need in "$@"; do
	present "$need" || packages="$packages $(packages_for "$need")"
done
[ -n "$packages" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if [ -z "$manager" ] || { [ -n "$sudo" ] && ! has sudo; }; then
	echo "Please install these packages, then try again:$packages" >&2
	exit 1
fi

echo "Installing with ${sudo:+sudo }$manager:$packages"
# shellcheck disable=SC2086 # both are lists of words
case $manager in
apt-get)
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages ;;
*) $sudo $manager install -y $packages ;;
esac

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
	chromium) has "${CHROMIUM:-chromium-headless-shell}" || has chromium || has chromium-browser || has google-chrome ;;
	python) has python3 ;;
	pepper) has salt-pepper || has pepper ;;
	*) has "$1" ;;
	esac
}

packages_for() {
	case $manager:$1 in
	apt-get:postgres) echo postgresql ;;
	*:postgres) echo postgresql-server ;;
	*:node) echo nodejs npm ;;
	apt-get:chromium) if grep -qx ID=debian /etc/os-release; then echo chromium-headless-shell; else echo chromium; fi ;;
	apt-get:cc) echo gcc libc6-dev ;;
	*:cc) echo gcc ;;
	*:python) echo python3 ;;
	dnf:mypy | zypper:mypy) echo python3-mypy ;;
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

give_up() {
	echo "$1 Have an administrator install these packages, then try again:$packages" >&2
	[ -z "$manager" ] || echo "  $manager install$packages" >&2
	exit 1
}

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
[ -n "$manager" ] || give_up "There is no apt-get, dnf or zypper here."
[ -z "$sudo" ] || has sudo || give_up "You are not root, and there is no sudo."

echo "Installing with ${sudo:+sudo }$manager, which can take minutes:$packages"
[ -z "$sudo" ] || sudo true || give_up "sudo did not let you in."
# shellcheck disable=SC2086 # both are lists of words
case $manager in
apt-get)
	# One broken repository fails the update, though the packages may come from another.
	$sudo apt-get update -qq || true
	# The packages' scripts print screens of detail, which matters only if one fails.
	output=$($sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		-o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 $packages 2>&1) || { echo "$output" | tail -n 30 >&2; false; } ;;
*) $sudo $manager install -y $packages ;;
esac || give_up "$manager failed."

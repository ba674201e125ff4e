#!/bin/sh
set -e

# rpm passes 0, and dpkg "remove", unless this is an upgrade.
case $1 in
0 | remove)
	if [ -d /run/systemd/system ]; then
		systemctl disable --now saltern.service || true
	fi
	;;
esac

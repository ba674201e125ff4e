#!/bin/sh
set -e

# rpm passes 1 at a first install; dpkg passes "configure" and no earlier version.
case "$1:${2:-}" in
1: | configure:)
	# Left to Saltern, the first password would be printed to the journal.
	if [ ! -e /etc/saltern/secrets.env ]; then
		(umask 077; echo "SALTERN_ADMIN_PASSWORD=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')" >/etc/saltern/secrets.env)
	fi
	echo "Name your Salt master in /etc/saltern/saltern.yaml, then run: systemctl enable --now saltern"
	echo "The first password of the user admin is in /etc/saltern/secrets.env."
	echo "The first start makes /var/lib/saltern/secret.key. Keep a copy of it, apart from your backups."
	;;
esac

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart saltern.service || true
fi

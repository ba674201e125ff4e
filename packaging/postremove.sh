#!/bin/sh
set -e

# The database holds the audit log, so not even a purge deletes it or the account that owns it.
if [ "$1" = purge ]; then
	rm -f /etc/saltern/secrets.env
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi

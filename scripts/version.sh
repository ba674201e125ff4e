#!/bin/sh
# Prints the checkout's version in a form that dpkg and rpm both order correctly:
# 1.2.0 at the tag v1.2.0, 1.2.0+3.gabc1234 three commits on, 1.3.0~rc1 at v1.3.0-rc1.
set -eu

if described=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
	echo "${described#v}" | sed -E 's/-([0-9]+)-(g[0-9a-f]+)$/+\1.\2/; s/-/~/g'
elif commit=$(git rev-parse --short HEAD 2>/dev/null); then
	echo "0.0.0+$(git rev-list --count HEAD).g$commit"
else
	echo 0.0.0
fi

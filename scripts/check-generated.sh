#!/bin/sh
# Fails if `make generate` changes anything.
set -eu

checksums() {
	find cmd internal templ web -type f \( -name '*.go' -o -name '*.templ' \) -exec cksum {} + | sort -k 3
}

before=$(mktemp)
trap 'rm -f "$before"' EXIT
checksums >"$before"
make --no-print-directory generate
if ! checksums | diff "$before" -; then
	echo "Generated code was stale. It has been regenerated; commit it." >&2
	exit 1
fi

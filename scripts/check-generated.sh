#!/bin/sh
# Fails if `make generate` changes anything.
set -eu

checksums() {
	find cmd docs internal templ web -type f \( -name '*.md' -o -name '*.yaml' -o -name '*.go' -o -name '*.templ' \) -exec cksum {} + | sort -k 3
}

before=$(mktemp)
trap 'rm -f "$before"' EXIT
checksums >"$before"
make --no-print-directory generate
if ! checksums | diff "$before" -; then
	echo "Generated files were stale. They have been regenerated; commit them." >&2
	exit 1
fi

#!/bin/sh
# Installs the linters in the folder given, and nowhere else.
set -eu
prefix=$1
golangci=2.12.2 ruff=0.16.9 mypy=2.3.0

echo "Installing golangci-lint $golangci, ruff $ruff and mypy $mypy in $prefix"
rm -rf "$prefix"
if command -v micromamba >/dev/null 2>&1; then
	micromamba create -y -q -p "$prefix" -c conda-forge "golangci-lint=$golangci" "ruff=$ruff" "mypy=$mypy"
else
	"$(dirname "$0")/install-missing.sh" python venv
	python3 -m venv "$prefix"
	"$prefix/bin/pip" install -q "ruff==$ruff" "mypy==$mypy"
	GOBIN="$prefix/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci"
fi

#!/bin/sh
# Installs the linters in the folder given. Without micromamba, mypy is the system's package.
set -eu
prefix=$1 scripts=$(dirname "$0")
golangci=2.12.2 ruff=0.16.9 mypy=2.3.0

rm -rf "$prefix"
if command -v micromamba >/dev/null 2>&1; then
	echo "Installing golangci-lint $golangci, ruff $ruff and mypy $mypy in $prefix"
	micromamba create -y -q -p "$prefix" -c conda-forge "golangci-lint=$golangci" "ruff=$ruff" "mypy=$mypy"
	exit
fi

"$scripts/install-missing.sh" node mypy
echo "Installing ruff $ruff, and building golangci-lint $golangci (a few minutes), in $prefix"
mkdir -p "$prefix/bin"
# Debian 12's mypy mistakes a sort key's lambda for a function that must not return Any.
printf '#!/bin/sh\nexec mypy --no-warn-return-any "$@"\n' | install /dev/stdin "$prefix/bin/mypy"
npm install --prefix "$prefix" --no-audit --no-fund --ignore-scripts "@astral-sh/ruff-wasm-nodejs@$ruff" smol-toml@1
install "$scripts/ruff.mjs" "$prefix/ruff.mjs"
ln -s ../ruff.mjs "$prefix/bin/ruff"
CGO_ENABLED=0 GOBIN="$prefix/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci"

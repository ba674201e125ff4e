#!/bin/sh
# Prints the licences of all that the binary embeds, and fails if one cannot be found.
set -eu

# licences TITLE FOLDER prints the licence files in a folder.
licences() {
	printf '\n%s\n%s\n\n' "================================================================================" "$1"
	find "$2" -maxdepth 1 -type f ! -name '*.go' \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \) |
		sort | xargs -d '\n' -r cat | grep '' || { echo "Found no licence for $1 in $2" >&2; exit 1; }
}

cat <<'TEXT'
Saltern's binary holds the software below, unmodified, each under its own licence.

The source of each Go module, including any under the Mozilla Public License 2.0,
is what `go mod download MODULE@VERSION` fetches. The source of each npm package
is what `npm pack PACKAGE@VERSION` fetches. The time zone database is in the
public domain.
TEXT

# Debian's and Fedora's Go keep the licence outside GOROOT. The Go project's modules have the same one.
go_licence=$(go env GOROOT)
[ -f "$go_licence/LICENSE" ] || go_licence=$(go list -f '{{.Module.Dir}}' golang.org/x/sync/errgroup)
licences "Go's standard library and runtime, $(go env GOVERSION)" "$go_licence"

packages=$(CGO_ENABLED=0 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}	{{.Dir}}	{{$.Dir}}{{end}}{{end}}' ./cmd/saltern)
echo "$packages" | cut -f 1,2 | sort -u | while IFS='	' read -r module folder; do
	licences "$module" "$folder"
done
# A module may hold a package that was copied from elsewhere, with its own licence.
echo "$packages" | while IFS='	' read -r module folder package; do
	if [ "$package" != "$folder" ] && [ -f "$package/LICENSE" ]; then
		licences "$module, ${package#"$folder"/}" "$package"
	fi
done

grep -o 'node_modules/[^/]*' scripts/vendor-assets.mjs | sort -u | while read -r folder; do
	version=$(sed -n 's/^ *"version": *"\(.*\)".*/\1/p' "$folder/package.json")
	licences "${folder#node_modules/}@$version (npm)" "$folder"
done

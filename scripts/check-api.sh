#!/bin/sh
# Fails if the API's description in the file given breaks a committed version. It
# compares with git history, so regenerating the file cannot hide a break.
set -eu
present=$1 spec=docs/openapi.yaml

if [ "$(git rev-parse --is-shallow-repository 2>/dev/null)" != false ]; then
	echo "This copy lacks the full git history, so only the versions that it holds are compared." >&2
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Every version since the latest tag before this commit, and that tag's own.
tag=$(git describe --tags --abbrev=0 HEAD^ 2>/dev/null || true)
commits=$(git log --format=%h --diff-filter=AM "${tag:+$tag..}HEAD" -- $spec 2>/dev/null || true)
if [ -n "$tag" ] && git cat-file -e "$tag:$spec" 2>/dev/null; then
	commits="$commits $tag"
fi

for commit in ${commits:=$spec}; do
	if [ "$commit" = $spec ]; then cat $spec; else git show "$commit:$spec"; fi >"$work/earlier.yaml"
	if ! CGO_ENABLED=0 go tool -modfile tools/oasdiff/go.mod oasdiff breaking "$work/earlier.yaml" "$present" \
		--allow-external-refs=false --format singleline --fail-on ERR --severity-levels tools/oasdiff/levels.txt --err-ignore docs/api-breaks.txt >"$work/report"; then
		# oasdiff would not know its own line again with the file's name in it.
		sed 's/ at [^,]*, in API /: /' "$work/report"
		echo "The API breaks what $commit promised. Undo that, or if it is meant, add each error's line to docs/api-breaks.txt." >&2
		exit 1
	fi
done
echo "The API keeps every promise of: $(echo "$commits" | xargs)"

#!/bin/sh
# Fills dist/ with an archive, a .deb and an .rpm for each architecture: dist.sh VERSION ARCH...
# `make dist` runs it, with bin/saltern built and NFPM set.
set -eu
VERSION=$1
shift
export VERSION ARCH
umask 022

rm -rf dist
scripts/write-share.sh bin/saltern dist/stage/share
cp packaging/saltern.service packaging/saltern.yaml dist/stage
mkdir dist/stage/share/doc
cp -r docs dist/stage/share/doc/saltern
chmod -R u=rwX,go=rX dist/stage
for ARCH in "$@"; do
	echo "Building $VERSION for $ARCH"
	CGO_ENABLED=0 GOOS=linux GOARCH=$ARCH go build -ldflags "-s -w -X main.release=$VERSION" -o dist/stage/saltern ./cmd/saltern
	name=saltern_${VERSION}_linux_$ARCH
	tar -czf "dist/$name.tar.gz" --owner 0 --group 0 --transform "s,^stage,$name," -C dist stage
	for format in deb rpm; do
		"$NFPM" package --config packaging/nfpm.yaml --packager $format --target dist/
	done
done
rm -r dist/stage
cd dist
sha256sum saltern* >SHA256SUMS

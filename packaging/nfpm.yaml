# scripts/dist.sh fills dist/stage and runs nfpm on this.
name: saltern
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: 1
section: admin
maintainer: The Saltern authors
license: Apache-2.0
description: |-
  Web patching console for Linux fleets run by Salt
  Shows what every host needs, and rolls reviewed versions out in waves,
  with approvals and an audit log.
depends: [ca-certificates]

contents:
  - src: dist/stage/saltern
    dst: /usr/bin/saltern
  - src: packaging/saltern.service
    dst: /usr/lib/systemd/system/saltern.service
    file_info: { mode: 0644 }
  - dst: /etc/saltern
    type: dir
    file_info: { mode: 0750, group: saltern }
  - src: packaging/saltern.yaml
    dst: /etc/saltern/saltern.yaml
    type: config|noreplace
    file_info: { mode: 0640, group: saltern }
  - dst: /var/lib/saltern
    type: dir
    file_info: { mode: 0700, owner: saltern, group: saltern }
  - src: dist/stage/share/saltern
    dst: /usr/share/saltern
    type: tree
  - src: dist/stage/share/bash-completion/completions/saltern
    dst: /usr/share/bash-completion/completions/saltern
  - src: dist/stage/share/fish/vendor_completions.d/saltern.fish
    dst: /usr/share/fish/vendor_completions.d/saltern.fish
  - src: dist/stage/share/zsh/site-functions/_saltern
    dst: /usr/share/zsh/vendor-completions/_saltern
    packager: deb
  - src: dist/stage/share/zsh/site-functions/_saltern
    dst: /usr/share/zsh/site-functions/_saltern
    packager: rpm
  - src: dist/stage/share/licenses/saltern
    dst: /usr/share/licenses/saltern
    type: tree
  - src: dist/stage/share/doc/saltern
    dst: /usr/share/doc/saltern
    type: tree
  - src: NOTICE
    dst: /usr/share/doc/saltern/copyright
    packager: deb

scripts:
  preinstall: packaging/preinstall.sh
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
  postremove: packaging/postremove.sh

# PostgreSQL is only recommended, because database-url can name a server elsewhere.
overrides:
  deb:
    recommends: [postgresql]
  rpm:
    recommends: [postgresql-server, postgresql-contrib]
    depends: [ca-certificates, /usr/sbin/useradd]
deb:
  predepends: [passwd]
rpm:
  buildhost: localhost

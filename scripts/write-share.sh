#!/bin/sh
# Writes what is installed beside the binary: write-share.sh SALTERN SHARE_FOLDER
set -eu
saltern=$1 share=$2
umask 022

mkdir -p "$share/licenses/saltern" "$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
install -m 644 LICENSE NOTICE "$share/licenses/saltern"
scripts/notices.sh >"$share/licenses/saltern/THIRD-PARTY-NOTICES"
"$saltern" completion bash >"$share/bash-completion/completions/saltern"
"$saltern" completion zsh >"$share/zsh/site-functions/_saltern"
"$saltern" completion fish >"$share/fish/vendor_completions.d/saltern.fish"
# The builder's own SALTERN_ settings must not shape the ACL.
env -i "$saltern" formula --force "$share/saltern/formula" >/dev/null

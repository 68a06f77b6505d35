#!/bin/sh
# send-python.sh SSH_CONFIG NODE FOLDER: conda-forge's Python 3.8, for a node that has no tar.
set -eu
command -v micromamba >/dev/null || { echo "This scenario needs micromamba." >&2; exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
micromamba create --yes --quiet --override-channels --channel=conda-forge --always-copy \
    --prefix "$work/python" --relocate-prefix "$3" python=3.8
tar --create --directory "$work/python" . | ssh -F "$1" "root@$2" /usr/libexec/platform-python -c \
    "'import sys, tarfile; tarfile.open(fileobj=sys.stdin.buffer, mode=\"r|\").extractall(sys.argv[1])'" "$3"

#!/bin/sh
# Installs what `make test` needs beyond its venv, on Debian. It says what it could not, and then exits with 1.
set -eu
cd "$(dirname "$0")/.."
status=0

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so install your OS's versions of tests/debian-packages.txt yourself." >&2
    status=1
else
    missing=$(while read -r name; do
        dpkg-query --show --showformat='${db:Status-Status}' "$name" 2>/dev/null | grep -qx installed || echo "$name"
    done <tests/debian-packages.txt | xargs)
    if [ -n "$missing" ] && [ "$(id -u)" = 0 ]; then
        apt-get update -qq
        # shellcheck disable=SC2086
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
    elif [ -n "$missing" ]; then
        echo "Some tests lack their tools. To supply them: sudo apt-get install --no-install-recommends $missing" >&2
        status=1
    fi
fi

# Only these two programs go on PATH, not the rest of that Python.
tools=$PWD/.venv-tools
if ! command -v micromamba >/dev/null; then
    echo "The lab's nodes get their Python 3.6 through micromamba. To supply it, see docs/lab.md." >&2
    status=1
elif [ ! -e "$tools/chosen/python3.6" ]; then
    micromamba create --quiet --yes --prefix "$tools" --channel conda-forge actionlint python=3.6
    mkdir -p "$tools/chosen"
    ln -sf "$tools/bin/actionlint" "$tools/bin/python3.6" "$tools/chosen/"
fi
exit $status

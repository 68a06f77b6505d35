"""The script that `sh BUNDLE` runs: it finds a system Python and gives it `_node/bundle/bundle_start.py`."""

from __future__ import annotations

from fxstack._bundle.request import Item, made
from fxstack._core import boot, code
from fxstack._node.bundle import bundle_start
from fxstack._node.bundle.bundle_archive import START

# The program comes on descriptor 3, which leaves standard input to Ansible's prompts.
_SCRIPT = """\
for python in /usr/libexec/platform-python /usr/bin/python3 python3 ''; do
    command -v "$python" >/dev/null && break
done
[ -n "$python" ] || {{ echo "fxstack: This host has no Python 3. Install python3." >&2; exit 1; }}
case ${{LC_ALL:-${{LANG:-C}}}} in *[Uu][Tt][Ff]*8) ;; *) export LC_ALL=C.UTF-8 ;; esac
exec "$python" -I -B -c 'exec(open(3).read())' "$0" "$@" 3<<'END-OF-PROGRAM'
import sys
sources = {sources!a}
exec(sources["fxstack/_core/boot.py"])
import_from(sources)
from fxstack._node.bundle import bundle_start
sys.exit(bundle_start.main(sys.argv[1], sys.argv[2:]))
END-OF-PROGRAM
"""


def item() -> Item:
    sources = code.with_imports([boot.__name__, bundle_start.__name__], without=["fxstack._core.prefix"])
    return made(START, _SCRIPT.format(sources=sources).encode())

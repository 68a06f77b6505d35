"""The script that `sh BUNDLE` runs: it finds a system Python and gives it `_node/bundle_start.py`."""

from __future__ import annotations

from pathlib import Path

from fxstack._bundle.request import Item, made
from fxstack._node.bundle_archive import START

_MODULES = (
    *("__init__", "_errors", "_files", "_node/__init__", "_node/boot", "_node/os_release"),
    *("_node/bundle", "_node/bundle_archive", "_node/bundle_start", "_node/bundle_tree"),
)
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
exec(sources["fxstack/_node/boot.py"])
import_from(sources)
from fxstack._node import bundle_start
sys.exit(bundle_start.main(sys.argv[1], sys.argv[2:]))
END-OF-PROGRAM
"""


def item() -> Item:
    package = Path(__file__).resolve().parents[1]
    sources = {f"fxstack/{name}.py": (package / f"{name}.py").read_text("utf-8") for name in _MODULES}
    return made(START, _SCRIPT.format(sources=sources).encode())

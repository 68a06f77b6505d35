"""Lets the Horovod build go on in the next job, maybe on another node.

The build stays on the node's own disk and starts afresh, but its compilers keep each object file in the
prefix. The build's key covers every header, so a source and its command line name an object.
"""

import contextlib
import os
import shlex
from pathlib import Path
from typing import Iterator

from fxstack._core.files import Json, delete, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.process import search_path
from fxstack._core.progress import reporting
from fxstack._node.build import horovod

_REPORT_SECONDS = 10
# sed drops the part of a scratch folder's name that differs each time. cmTC_ marks CMake's own trials.
_COMPILER = r"""#!/bin/sh
compiler={compiler} cache={cache} source= object= previous=
for word; do
    case $previous in -c) source=$word ;; -o) object=$word ;; esac
    previous=$word
done
case $object in "" | *cmTC_*) source= ;; esac
[ -f "$source" ] || exec "$compiler" "$@"
name=$(printf '%s\n' "$PWD" "$compiler" "$@" | sed -E 's/(fxstack-\w+-[0-9a-f]{{12}})-\w+/\1/g' |
    cat - "$source" | sha256sum) || exec "$compiler" "$@"
kept=$cache/${{name%% *}}
[ -f "$kept.o" ] && exec cp "$kept.o" "$object"
"$compiler" "$@" || exit
cp "$object" "$kept.$$" && sync "$kept.$$" && mv "$kept.$$" "$kept.o"
exit 0
"""


def compile_wheel(prefix: Prefix, key: str, recipe: Json, build_dir: str, **rest: int) -> Json:
    with keeping(prefix, key, recipe["compiler"], build_dir) as compiler:
        return horovod.compile_wheel(prefix, key, {**recipe, "compiler": compiler}, build_dir, **rest)


@contextlib.contextmanager
def keeping(prefix: Prefix, key: str, compiler: Json, build_dir: str) -> Iterator[Json]:
    """`compiler`, with programs that keep their objects until a build of `key` succeeds."""
    caches = prefix.state / f"objects-{prefix.arch}"
    with prefix.lock(caches.name), prefix.scratch("compilers", build_dir) as folder:
        cache = caches / key
        if not cache.is_dir():
            delete(caches)  # of a build that was given up
            cache.mkdir(parents=True)
        programs = {role: folder / os.path.basename(compiler[role]) for role in ("cc", "cxx")}
        for role, program in programs.items():
            text = _COMPILER.format(compiler=shlex.quote(compiler[role]), cache=shlex.quote(str(cache)))
            write_atomically(program, text.encode(), 0o700)
        os.environ["PATH"] = search_path(os.path.dirname(compiler["cxx"]))  # for its ar and ranlib
        with reporting(lambda: _compiled(cache), _REPORT_SECONDS):
            yield {**compiler, **{role: str(program) for role, program in programs.items()}}
        delete(caches)


def _compiled(cache: Path) -> str:
    count = len(list(cache.glob("*.o")))
    return f"Horovod: {count} files compiled" if count else ""

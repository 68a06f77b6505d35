"""The stack's own folder, which every bundle holds: it deploys as it was made, whatever ships later."""

from __future__ import annotations

import contextlib
import tempfile
from pathlib import Path
from typing import Iterator

from fxstack._bundle import checksums
from fxstack._bundle.request import Item, Request, local
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._node.bundle import bundle_tree
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import stacks


def gather(request: Request, recorded: list[Item]) -> list[Item]:
    """`recorded` are files that a part has completed."""
    stack, files = request.stack, request.stack.files()
    for patch in stack.horovod_patches:
        if ".." in patch.parts or stack.name_of(patch) not in files:
            raise BadInputError(f"A bundle takes only {stack.folder}. Move {patch} into it.")
    own = [local(f"stack/{stack.name}/{name}", file) for name, file in files.items()]
    return checksums.listed("stack", list({item.path: item for item in (*own, *recorded)}.values()))


def unpack(bundle: Bundle, folder: Path) -> Path:
    bundle_tree.write_folder(bundle, f"stack/{bundle.stack}", folder / bundle.stack)
    return folder / bundle.stack


@contextlib.contextmanager
def opened(bundle: Bundle) -> Iterator[stacks.Stack]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield stacks.find(str(unpack(bundle, Path(folder))))
        except FxstackError as error:
            raise FxstackError(str(error).replace(folder, "stack")) from None

"""What is known of tensors and variables: which have been reduced, and which are local to a rank."""

from __future__ import annotations

import weakref
from typing import Any, Iterable

from .versions import tf_variable


class IdentitySet:
    """Tensors and variables cannot be hashed. This set keeps none of them alive."""

    def __init__(self) -> None:
        self._members: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.additions = 0

    def update(self, members: Iterable[Any]) -> None:
        for member in map(tf_variable, members):
            if member is not None:
                self._members[id(member)] = member
                self.additions += 1

    def __contains__(self, member: object) -> bool:
        return id(tf_variable(member)) in self._members


# Tensors that Horovod returned, and that need no more reducing.
reduced = IdentitySet()
# Variables whose gradients are reduced before they are applied. The program may change them in between.
reduced_early = IdentitySet()
# Variables whose gradients a tape keeps local, or reduces among some of the ranks only.
left_to_tape = IdentitySet()
# Variables that were declared local to a tape or an optimizer.
local = IdentitySet()

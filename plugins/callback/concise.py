"""Ansible's default output, but each of fxstack's failures is printed once."""

from __future__ import annotations

from typing import Any

from ansible.plugins.callback import default

DOCUMENTATION = """
name: concise
type: stdout
short_description: Ansible's default output, with each of fxstack's failures printed once
description:
  - From ansible-core 2.19 on, the default output prints a failure as an error and again as the task's result.
    This leaves out the first for the roles of this collection, whose reports can be long.
author: The fxstack maintainers
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
"""


class CallbackModule(default.CallbackModule):  # type: ignore[misc]
    CALLBACK_NAME = "fxstack.hpc.concise"

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        super().v2_runner_on_failed(_without_the_copy(result), ignore_errors)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        super().v2_runner_on_unreachable(_without_the_copy(result))


def _without_the_copy(result: Any) -> Any:
    # An older ansible-core has no such attributes, and prints a failure once.
    if hasattr(result, "task") and result.task.get_name().startswith("fxstack.hpc."):
        result.result.pop("exception", None)
    return result

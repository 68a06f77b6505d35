"""Provide the stack's Python where the OS has none. See ../modules/python.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {"built": actions.python.build, "installed": actions.python.install}

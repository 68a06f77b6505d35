"""Check that a deployment can succeed. See ../modules/preflight.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {"checked": actions.preflight.check, "reported": actions.preflight.report}

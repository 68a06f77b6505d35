"""Report what is active on the nodes. See ../modules/status.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "read": actions.status.read,
        "compared": actions.status.compare,
        "summarized": actions.status.summarize,
    }

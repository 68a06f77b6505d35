"""Prune, clean or remove a prefix. See ../modules/prefix.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "pruned": actions.prefix.prune,
        "clean": actions.prefix.clean,
        "outdated": actions.prefix.outdate,
        "elected": actions.removal.elect,
        "absent": actions.removal.remove,
        "reported": actions.prefix.report,
    }

"""Run the samples on each node, and judge their speed. See ../modules/acceptance.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "checked": actions.acceptance.check,
        "measured": actions.acceptance.run,
        "judged": actions.acceptance.report,
    }

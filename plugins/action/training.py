"""Prove that the active release trains across nodes. See ../modules/training.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {"trained": actions.training.train, "recorded": actions.training.record}

"""Write a bundle for an air gap. See ../modules/bundle.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    starts_a_run = True
    functions = {None: actions.bundle.create}

"""Write the prefix's modulefile, and link it for all users. See ../modules/modulefile.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {None: actions.modulefile.install}

"""Open firewalld for MPI or for the mirror. See ../modules/firewall.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {None: actions.firewall.allow}

"""Keep the proxy's settings on a node for download tools. See ../modules/proxy.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {None: actions.proxy.configure}

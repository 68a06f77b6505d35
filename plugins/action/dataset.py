"""Put the samples' data sets in the prefix. See ../modules/dataset.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {None: actions.dataset.install}

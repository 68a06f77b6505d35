"""Gather a node's facts. See ../modules/node_facts.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    starts_a_run = True
    functions = {None: actions.node_facts.gather}

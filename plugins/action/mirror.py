"""Serve bundles to pip, dnf and Spack. See ../modules/mirror.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "unpacked": actions.mirror.unpack,
        "located": actions.mirror.locate,
        "inspected": actions.mirror.inspect,
        "serving": actions.mirror.serve,
        "used": actions.mirror.configure_client,
    }

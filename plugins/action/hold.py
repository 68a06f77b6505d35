"""Find what holds each release, or pin one. See ../modules/hold.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "read": actions.hold.read,
        "merged": actions.hold.merge,
        "pinned": actions.hold.pin,
        "unpinned": actions.hold.unpin,
    }

"""Install, verify or activate a release. See ../modules/release.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "installed": actions.release.install,
        "verified": actions.release.verify,
        "recorded": actions.release.record_nodes,
        "offered": actions.release.offer,
        "active": actions.release.activate,
        "reverted": actions.release.revert,
        "examined": actions.release.set_aside_if_damaged,
    }

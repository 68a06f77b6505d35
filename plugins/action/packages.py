"""Find and install the OS packages that a node lacks. See ../modules/packages.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "checked": actions.packages.find_missing,
        "present": actions.packages.install,
        "apt_configured": actions.packages.write_apt_settings,
        "apt_unconfigured": actions.packages.delete_apt_settings,
    }

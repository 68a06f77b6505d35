"""Plan a deployment, or choose an installed release. See ../modules/release_plan.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "deployment": actions.release_plan.for_deployment,
        "rollback": actions.release_plan.for_rollback,
        "promotion": actions.release_plan.for_promotion,
        "pin": actions.release_plan.for_pin,
    }

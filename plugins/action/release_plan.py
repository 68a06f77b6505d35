"""Plan a deployment or a rollback for all hosts. See ../modules/release_plan.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "deployment": actions.release_plan.for_deployment,
        "rollback": actions.release_plan.for_rollback,
    }

"""Let the job's user SSH from the launching node to the others. See ../modules/job_key.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {"created": actions.job_key.create, "authorized": actions.job_key.authorize}

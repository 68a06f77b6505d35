"""Choose which CPU kernels a release runs. See ../modules/kernels.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "timed": actions.kernels.measure,
        "chosen": actions.kernels.choose,
        "recorded": actions.kernels.record,
    }

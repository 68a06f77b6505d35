"""Download and compile what a release needs, on the build host. See ../modules/build.py."""

from ..plugin_utils.action import Action, actions


class ActionModule(Action):
    functions = {
        "downloaded": actions.build.download,
        "horovod": actions.build.horovod,
        "kernels": actions.build.kernels,
        "spack": actions.build.spack,
    }

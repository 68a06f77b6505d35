"""An Ansible callback that stops the playbook just before the task that PAUSE_BEFORE is a part of."""

import os
import signal

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "pause"

    def v2_playbook_on_task_start(self, task, is_conditional):
        checks_arguments = task.action.endswith("validate_argument_spec")
        if os.environ["PAUSE_BEFORE"] in task.get_name() and not checks_arguments:
            os.kill(os.getpid(), signal.SIGSTOP)

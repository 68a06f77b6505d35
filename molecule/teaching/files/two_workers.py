"""two_workers.py FILE COMMAND...: two workers on loopback. If FILE appears, worker 1 is killed."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

signal_file, *command = sys.argv[1:]
with contextlib.ExitStack() as stack:
    listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
    cluster = {"worker": [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]}
configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
workers = [subprocess.Popen(command, env={**os.environ, "TF_CONFIG": config}) for config in configs]
try:
    deadline = time.monotonic() + 600
    while any(worker.poll() is None for worker in workers):
        if os.path.exists(signal_file):
            workers[1].kill()
        if time.monotonic() > deadline:
            sys.exit("The workers hang.")
        time.sleep(0.01)
finally:
    for worker in workers:
        worker.kill()
statuses = [worker.wait() for worker in workers]
sys.exit(f"The workers ended with {statuses}." if any(statuses) else 0)

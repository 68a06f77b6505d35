"""Runs in a release of either stack. Starts jobs by Gloo, and prints what their ranks saw of horovodrun."""

import base64
import contextlib
import http.client
import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import horovod
import psutil

# Like the real one, it passes on standard input and nothing of the environment.
SSH = """#!/bin/sh
printf '%s\\n' "$@" >>"$0.arguments"
while [ "$1" != 127.0.0.2 ]; do shift; done
shift
case $1 in -o) shift 2 ;; esac
exec env -i HOME="$HOME" PATH="$PATH" sh -c "$*"
"""


def look():
    address, port = os.environ["HOROVOD_GLOO_RENDEZVOUS_ADDR"], int(os.environ["HOROVOD_GLOO_RENDEZVOUS_PORT"])
    key = os.environ["HOROVOD_JOB_KEY"]

    def status(method, offered):
        connection = http.client.HTTPConnection(address, port)
        connection.request(method, "/scope/name", headers={"X-Horovod-Job-Key": offered} if offered else {})
        return connection.getresponse().status

    # Before hvd.init(), after which Horovod 0.19 closes the server.
    methods = ("GET", "PUT", "DELETE", "HEAD")
    seen = {
        "strangers": sorted({status(method, offered) for method in methods for offered in ("", "0" * 64)}),
        "own": status("GET", key),
        "listening": [c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port],
        "key": key,
        "command_lines": [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])],
    }
    import horovod.tensorflow as hvd
    import tensorflow as tf

    hvd.init()
    return {**seen, "sum": int(hvd.allreduce(tf.constant(hvd.rank() + 1), op=hvd.Sum))}


def on_one_node():
    """By the Python API, which has a second server for the function and its results."""
    if horovod.__version__.startswith("0.19."):
        from horovod.run.runner import run

        return run(look, np=2, use_gloo=True)
    return horovod.run(look, num_proc=2, use_gloo=True)


def on_two_nodes(folder):
    (folder / "ssh").write_text(SSH)
    (folder / "ssh").chmod(0o755)
    horovodrun = [Path(sys.executable).with_name("horovodrun"), "--gloo", "--disable-cache", "--verbose"]
    hosts = ["--start-timeout=300", "-np", "2", "-H", "localhost:1,127.0.0.2:1"]
    environment = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
    command = [*horovodrun, *hosts, sys.executable, __file__, folder]
    printed = subprocess.check_output(command, env=environment, text=True)
    arguments = (folder / "ssh.arguments").read_text()
    return [json.loads(file.read_text()) for file in folder.glob("rank-*")], printed + arguments


def keys_in_settings(text):
    """horovodrun probes the nodes' interfaces with its settings as an argument."""
    for word in text.replace("'", " ").split():
        with contextlib.suppress(Exception):
            yield pickle.loads(base64.b64decode(word)).key


if sys.argv[1:]:
    Path(sys.argv[1], f"rank-{os.environ['HOROVOD_RANK']}").write_text(json.dumps(look()))
elif __name__ == "__main__":
    os.environ["HOROVOD_GLOO_TIMEOUT_SECONDS"] = "300"
    with tempfile.TemporaryDirectory() as name:
        two, shown = on_two_nodes(Path(name))
    one = on_one_node()
    ranks = [*one, *two]
    shown += " ".join(line for rank in ranks for line in rank.pop("command_lines"))
    keys = {rank.pop("key") for rank in ranks}
    found = {"one": one, "two": two, "keys": len(keys), "keys_shown": sum(key in shown for key in keys)}
    print(json.dumps({**found, "keys_in_settings": sorted(set(map(repr, keys_in_settings(shown))))}))

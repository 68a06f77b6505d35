import json

PREFIX = "/home/alice/.local/opt/fxstack"
FXSTACK = f"{PREFIX}/*/current/bin/fxstack"


def test_two_nodes_trained_over_gloo(node):
    result = json.loads(node("cn1").check_output(f"cat {PREFIX}/.fxstack/history-*.json"))["training"][
        "result"
    ]
    assert (result["hosts"], result["backend"]) == (["cn1", "cn2"], "gloo")
    assert result["test_accuracy"] >= 0.85


def test_horovodrun_launches_and_keeps_the_users_secrets_off_command_lines(node):
    alice = node("cn1", user="alice")
    assert "/bin/horovodrun --gloo" in alice.check_output(f"{FXSTACK} run --dry-run -- true")
    show = "import os, subprocess, sys; print(sys.argv[1:], len(os.environ['TF_TOKEN'])); "
    show += "subprocess.run(['ps', '-eww', '-o', 'args'])"
    # The ranks start together, and rank 1's SSH must still be there when rank 0 looks.
    wait = "touch /shared/looked-$FXSTACK_RANK; until [ -e /shared/looked-0 ]; do sleep .1; done"
    show += f"; subprocess.run({wait!r}, shell=True)"
    alice.check_output("echo 'export TF_TOKEN=planted' > ~/secret")
    output = alice.check_output(
        f". ~/secret; {FXSTACK} run --hosts cn1,cn2 -- python -c %s %s", show, "a '$b"
    )
    assert output.count(str(["a '$b"]) + " 7") == 2
    assert "HOROVOD_RANK=1" in output
    assert "planted" not in output


def test_nothing_system_wide_was_written(host):
    assert not host.file("/etc/modulefiles/fxstack").exists
    assert host.check_output(f"find {PREFIX} ! -user alice") == ""

import json

CURRENT = "/shared/fxstack/x86_64/current"


def test_two_ranks_trained_over_mpi(node):
    history = json.loads(node("cn1").check_output("cat /shared/fxstack/.fxstack/history-x86_64.json"))
    result = history["training"]["result"]
    assert (result["hosts"], result["backend"], result["test_images"]) == (["cn1", "cn2"], "mpi", 10000)
    assert result["release"].startswith("tf2.2-")
    assert result["test_accuracy"] >= 0.85


def test_the_manuals_versions_work_over_gloo_with_the_jobs_key(node):
    # alice has no other key between the nodes, so this fails without horovod-ssh-identity.patch.
    output = node("cn1", user="alice").check_output(
        f"{CURRENT}/bin/horovodrun --gloo --disable-cache --start-timeout 300 -np 2 -H cn1:1,cn2:1 "
        f"--ssh-identity-file ~/.ssh/fxstack_ed25519 {CURRENT}/bin/fxstack sample allreduce --json"
    )
    (line,) = [line for line in output.splitlines() if '"sample"' in line]
    result = json.loads(line[line.index("{") :])
    assert (result["hosts"], result["backend"], result["sum"]) == (["cn1", "cn2"], "gloo", 3)
    assert (result["tensorflow"], result["horovod"]) == ("2.2.0", "0.19.5")


def test_opennmt_starts_with_its_overridden_yaml(node):
    output = node("cn2", user="bob").check_output(f"{CURRENT}/bin/onmt-main --version")
    assert output.split() == ["OpenNMT-tf", "2.11.0"]


def test_cve_2022_0315_the_rank_file_is_private_and_written(node):
    script = """
import os, types
from unittest import mock
from horovod.run import js_run
os.umask(0)
with mock.patch.object(js_run.lsf, "LSFUtils") as lsf:
    lsf.get_num_cores.return_value = lsf.get_num_threads.return_value = lsf.get_num_gpus.return_value = 2
    path = js_run.generate_jsrun_rankfile(types.SimpleNamespace(hosts="cn2:2", num_proc=2))
print(oct(os.stat(path).st_mode & 0o777), open(path).read().count("rank:"))
"""
    assert node("cn2", user="bob").check_output(f"{CURRENT}/bin/python -c %s", script) == "0o600 2"


def test_doctor_runs_on_python_3_8(node):
    report = json.loads(node("cn2", user="bob").check_output(f"{CURRENT}/bin/fxstack doctor --json"))
    assert report["ok"]
    assert report["release"].startswith("tf2.2-")

"""What alice does with both stacks. Her venv's packages come from PyPI, and her model from Hugging Face."""

import json
import os
import re
import shlex
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
from fxlab.controller import REPOSITORY
from fxlab.engine import find_engine
from fxlab.settings import Lab

sys.path.insert(0, str(REPOSITORY / "molecule/venv/tests"))
from horovod_checks import failures, two_ranks

FILES = Path(__file__).parents[1] / "files"
RELEASES = {"tf2.20": "/shared/fxstack/*/current", "tf2.22": "/shared/fxstack/*/releases/tf2.22-*"}
ON_BOTH = "fxstack run --hosts cn1,cn2"


@pytest.fixture(scope="module")
def newest(controller):
    """tf2.22 beside tf2.20, from a bundle."""
    bundle = controller.scratch / "bundle.tar"
    options = ["--stack=tf2.22", f"--arch={os.uname().machine}", "--only=python,data", "-o", bundle]
    subprocess.run(["fxstack", "bundle", "create", *options], check=True)
    outcome = controller.play(
        "site.yml", fxstack_stack="tf2.22", fxstack_bundle=str(bundle), fxstack_activate=False
    )
    bundle.unlink()
    return outcome.require_success()


@pytest.fixture(scope="module")
def alice(node):
    """Runs a script in her folder on the shared file system, with the controller's way to the registries."""
    lab, login = Lab.from_environment(), node("cn1", user="alice")
    login.check_output("mkdir -p /shared/alice")
    for file in FILES.glob("*.py"):
        find_engine(lab)("cp", file, f"{lab.container('cn1')}:/shared/alice/")
    certificates = os.path.realpath(ssl.get_default_verify_paths().cafile)
    find_engine(lab)("cp", certificates, f"{lab.container('cn1')}:/shared/alice/ca.pem")
    node("cn1").check_output("chmod a+r /shared/alice/*.p*")
    variables = dict.fromkeys(("PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), "/shared/alice/ca.pem")
    variables.update({name: value for name, value in os.environ.items() if name.startswith("HF_HUB_")})
    variables.update(HF_HOME="/shared/alice/hub", FXSTACK_OVERSUBSCRIBE="1", PIP_NO_CACHE_DIR="1")
    variables["OMPI_MCA_mpi_yield_when_idle"] = "1"  # the lab's nodes share their cores
    start = f"cd /shared/alice; export {shlex.join(map('='.join, variables.items()))}; set -e"

    def run(script, stack="tf2.20"):
        done = login.run("bash -lc %s", f". {RELEASES[stack]}/bin/activate; {start}; {script}")
        assert done.rc == 0, done.stdout[-3000:] + done.stderr[-6000:]
        return done

    return run


def test_a_stalled_rank_is_named_and_its_retry_says_where_the_time_went(alice):
    said = alice(f"{ON_BOTH} --stall-timeout 20s --grace 3s --retries 1 -- python hang.py").stderr
    waits = re.findall(r"(?s)Stalled: rank 1 on cn2\. The others .*? for (\d+) s\..*? in read_batch", said)
    assert [int(seconds) <= 21 for seconds in waits] == [True, True], said
    assert re.search(r"waited for \d+%, most for rank 1 on cn2, .*\n$", said), said


def test_the_example_saves_on_a_signal_and_resumes_after_a_kill(alice):
    job = f"{ON_BOTH} -- python train.py"
    script = f"""rm -rf start; fxstack example start; cd start; bash -n job.sh
        {job} --epochs 999 >first & until [ -e checkpoint.keras ]; do kill -0 $!; sleep .2; done
        fxstack backtrace; kill $!; wait
        {ON_BOTH} --grace 3s -- python train.py --epochs 999 >second &
        until grep -q accuracy second; do kill -0 $!; sleep .2; done
        pkill -KILL -f '^[^ ]*python train.py'; wait
        {job} --epochs $(($(grep -o 'Epoch [0-9]*' second | tail -1 | cut -c7-) + 2)) >third
        cat first second third"""
    printed = alice(script).stdout
    stopped, resumed, again, finished = map(
        int, re.findall(r"(?:Stopped|Resuming|Finished) after step (\d+)", printed)
    )
    assert 0 < stopped == resumed <= again < finished, printed
    assert float(re.findall(r"accuracy: ([\d.]+)", printed)[-1]) > 0.9
    assert re.search(r'train.py", line \d+ in main', printed)


@pytest.fixture(scope="module")
def venv(alice):
    # Later versions cannot read PyTorch's safetensors into TensorFlow.
    alice("rm -rf mine; fxstack venv --kernel mine; mine/bin/pip install -q 'transformers==4.51.*'")
    return ". mine/bin/activate; "


def test_the_venvs_kernel_runs_a_notebooks_cell(alice, venv):
    alice("echo 'import sys, numpy; print(sys.prefix, numpy.__file__)' >cell.py")
    printed = alice("deactivate; mine/bin/jupyter run --kernel fxstack-mine cell.py").stdout
    assert "/shared/alice/mine /shared/fxstack/" in printed


def test_distilbert_fine_tunes_with_equal_weights_from_staged_copies(alice, venv):
    lines = alice(f"{venv}{ON_BOTH} --stage -- python fine_tune.py").stdout.splitlines()
    first, second = (json.loads(line) for line in lines if line.startswith("{"))
    assert (first == second, first["last"] < first["first"] - 0.1) == (True, True), lines


def test_the_profiler_tensorboard_and_the_timeline_work_as_the_docs_show(alice, venv):
    page = (REPOSITORY / "docs/profiling.md").read_text()
    (program,) = re.findall(r"(?s)```python\n(.*?)```", page)
    alice(f"printf %s {shlex.quote(program)} >profiled.py")
    install, run, serve = re.findall(r"(?m)^(?:pip|HOROVOD_TIMELINE|tensorboard)\b.*", page)
    printed = alice(
        f"{venv}{install} -q; {run}; {serve} >/dev/null 2>&1 & python list_profiles.py; kill $!"
    ).stdout
    assert re.search(r'\["rank-\d.*", "rank-\d.*"\]', printed), printed
    assert alice("cat timeline.json").stdout.count("MPI_ALLREDUCE") > 10


def test_a_server_on_tensorboards_port_holds_up_no_job(alice, node):
    listen = "import socket, time; s = socket.create_server(('127.0.0.1', 6006))"
    listen += "; print(flush=True); time.sleep(600)"
    for name in ("cn1", "cn2"):
        node(name).check_output("setsid -f python3.11 -c %s </dev/null 2>&1 | head -1", listen)
    try:
        assert alice(f"{ON_BOTH} --time 1m -- echo ran").stdout == "ran\nran\n"
    finally:
        for name in ("cn1", "cn2"):
            node(name).run("pkill -f 'create_serve[r]'")


def test_pytorch_trains_across_nodes(alice):
    alice("fxstack venv torch; torch/bin/pip install -q --no-compile torch")
    printed = alice(f". torch/bin/activate; {ON_BOTH} -- python with_torch.py; rm -r torch").stdout
    assert sorted(printed.splitlines()) == ["cn1 1.000", "cn2 1.000"]


def test_the_newest_stack_trained_on_two_nodes_and_both_are_modules(newest, alice):
    assert re.search(r"tf2\.22-\w+.* on cn\S+", newest.text)
    listed = alice("module -t avail fxstack 2>&1").stdout
    assert {*re.findall(r"fxstack/(tf2\.\d+)-", listed)} == set(RELEASES)
    sample = "fxstack sample fashion-mnist --steps 50 --json"
    module = re.search(r"fxstack/tf2\.22-\w+", listed)[0]
    result = json.loads(alice(f"deactivate; module load {module}; {ON_BOTH} -- {sample}").stdout)
    assert (result["hosts"], result["release"][:6], result["test_accuracy"] > 0.6) == (
        ["cn1", "cn2"],
        "tf2.22",
        True,
    )


@pytest.mark.parametrize("sample", ["mnist-allreduce", "mnist-mirrored", "mnist-multiworker"])
def test_the_teaching_samples_run_on_it(newest, alice, sample):
    printed = alice(f"fxstack sample {sample} --size small --json", "tf2.22").stdout
    assert all(run["test_accuracy"] > 0.5 for run in json.loads(printed)["runs"].values())


@pytest.mark.parametrize("sample", ["resnet50", "maskrcnn", "bert-pretrain", "bert-finetune", "opennmt"])
def test_the_large_samples_say_that_they_cannot(newest, alice, sample):
    assert "Use a release of tf2.20" in alice(f"! fxstack sample {sample} --size small", "tf2.22").stderr


@pytest.mark.parametrize("stack", RELEASES)
def test_keras_3_on_two_ranks_equals_one_process(newest, node, stack):
    assert not failures(two_ranks(node("cn1", user="alice"), RELEASES[stack], "--keras3"))


def test_the_venv_moves_to_the_newest_stack(newest, alice, venv):
    printed = alice("fxstack venv --upgrade mine || true; mine/bin/pip show tensorflow", "tf2.22").stdout
    assert ("mine is on tf2.22-" in printed, "Version: 2.22" in printed) == (True, True), printed

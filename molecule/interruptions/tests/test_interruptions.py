"""Deployments that are killed, or whose disk fills. Each time the active release trains, and a rerun goes on.

The phases are one deployment: each run must get past the phase where the last one was ended.
"""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

PREFIX, ROOM = "/small/fxstack", 10 << 30
STEP = "stdin.buffer.rea[d]"  # on the command line of every step on a node
# As a power cut would. Without this, a step runs on to its end.
END_STEPS = (
    f"for s in $(pgrep -f '{STEP}'); do pkill -KILL -s $(ps -o sid= -p $s); done; pkill -KILL -u alice; true"
)


class Phase(NamedTuple):
    task: str
    under_way: str = ""  # a test on the node
    lock: str = ""  # for a step too short to catch: it is killed while it waits for this
    writes: bool = True


PHASES = {
    "facts": Phase("gather the node's facts", writes=False),
    "proxy": Phase("Keep the proxy settings", lock="proxy"),
    "packages": Phase("packages with dnf", "pgrep -f 'dnf.* instal[l]'"),
    "data": Phase("Install the data sets", lock="data"),
    "download": Phase("Download the locked files"),
    "ship": Phase("Compile Horovod", f"ls {PREFIX}/.fxstack/incoming-*/* | grep -q ."),
    "build": Phase("Compile Horovod", "pgrep -x cc1plus"),
    "install": Phase("install the release", f"ls -d {PREFIX}/*/releases/b-*/lib/*/site-packages/tensorflow"),
    "modulefile": Phase("Write the modulefile", lock="modulefile"),
    "verify": Phase("Verify the imports", "pgrep -f 'sample allreduc[e]'", writes=False),
    "node": Phase("Verify the imports", lock="nodes"),
    "train": Phase("Train on Fashion-MNIST", "pgrep -f 'sample fashion-mnis[t]'", writes=False),
    "record": Phase("Record the result", lock="install-$(uname -m)"),
    "activate": Phase("release : Activate", lock="install-$(uname -m)"),
}


class Story:
    def __init__(self, controller, node):
        self.controller, self.root, self.alice = controller, node("cn1"), node("cn1", user="alice")
        self.variables = {}

    def choose(self, name, **variables):
        stack = self.controller.variant(name)
        self.variables = {"fxstack_stack": stack, **variables}

    def start_and_pause_before(self, task):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ANSIBLE_CALLBACK_PLUGINS", str(Path(__file__).parents[1] / "files"))
            patch.setenv("PAUSE_BEFORE", task)
            return self.controller.start("site.yml", **self.variables)

    @contextlib.contextmanager
    def paused_before(self, task):
        run = self.start_and_pause_before(task)
        try:
            stopped = os.waitid(os.P_PID, run.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert stopped.si_code == os.CLD_STOPPED, run.log.read_text()[-3000:]
            yield run
        finally:
            if run.process.returncode is None:
                kill(run)

    def active(self):
        return self.root.check_output(f"readlink {PREFIX}/*/current").split("/")[1].partition("-")[0]

    def require_training(self):
        sample = "fxstack sample fashion-mnist --data /srv/fashion-mnist --steps 20 --min-accuracy 0.3"
        self.alice.check_output(f"{PREFIX}/*/current/bin/fxstack run --log-dir= -- {sample}")

    def converge(self, name):
        outcome = self.controller.play("site.yml", **self.variables).require_success()
        assert self.active() == name
        assert self.root.check_output(f"{PREFIX}/*/current/bin/fxstack status --files").endswith("No drift.")
        assert (
            self.root.check_output(f"find {PREFIX}/.fxstack /small/build -maxdepth 1 -name 'fxstack-*'") == ""
        )
        return outcome

    def resize(self, size):
        """A disk in memory is full at once if it shrinks to what it holds."""
        self.controller.mount("cn1", "-o", f"remount,size={size}", "/small")

    def make_room(self):
        self.root.check_output(f"cd {PREFIX}/*/releases && ls | grep -v ^{self.active()}- | xargs rm -rf")


def resize(disk, size):
    subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)


def kill(run, workers=True):
    """Ansible's workers have sessions of their own, and would finish their task."""
    with contextlib.suppress(psutil.NoSuchProcess):
        playbook = psutil.Process(run.process.pid)
        playbook.suspend()
        for process in [*(playbook.children(recursive=True) if workers else []), playbook]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    run.process.wait()


def wait_until(run, condition):
    deadline = time.monotonic() + 900
    while not condition():
        assert run.process.poll() is None and time.monotonic() < deadline, run.log.read_text()[-3000:]
        time.sleep(0.05)


@pytest.fixture(scope="module")
def story(controller, node):
    node("cn1").check_output(
        f"mkdir -p /small/build && cp -r {PREFIX}/share/fxstack/data/fashion-mnist /srv/"
    )
    story = Story(controller, node)
    story.resize(ROOM)
    return story


@pytest.fixture(scope="module")
def cache(story, tmp_path_factory):
    """Release b, with work to do in every phase. The controller's cache is empty, on a small disk."""
    if os.geteuid():
        pytest.skip("needs root, to mount a disk for the controller")
    folder = tmp_path_factory.mktemp("cache")
    proxy = {"url": "http://127.0.0.1:9", "no_proxy": ["*"]}
    story.choose("b", fxstack_cache_dir=str(folder), fxstack_proxy=proxy)
    story.root.check_output(
        f"rpm -e lsof && dnf clean all && cd {PREFIX} && "
        "rm -rf .fxstack/artifacts/* share/fxstack/data/* share/fxstack/modulefile"
    )
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill_the_disk(story, cache, name):
    """Phases that write much get some way first."""
    spare = {"download": 100, "ship": 100, "build": 1200, "install": 500}.get(name, 0) << 20
    with story.paused_before(PHASES[name].task) as run:
        if name == "download":
            resize(cache, shutil.disk_usage(cache).used + spare)
        else:
            story.resize(int(story.root.check_output("df -B1 --output=used /small | tail -1")) + spare)
        run.process.send_signal(signal.SIGCONT)
        outcome = run.wait()
    try:
        assert outcome.status != 0
        assert any(words in outcome.text for words in ("No space left", "disk full", "disk is full")), (
            outcome.text
        )
        story.require_training()
    finally:
        resize(cache, ROOM)
        story.resize(ROOM)


def kill_it(story, cache, name):
    phase = PHASES[name]
    with story.paused_before(phase.task) as run:
        if phase.lock:
            lock = f"{PREFIX}/.fxstack/locks/{phase.lock}"
            story.root.check_output(f"exec 9>>{lock} && flock 9 && setsid -f sleep 900 >/dev/null 2>&1")
        run.process.send_signal(signal.SIGCONT)
        if name == "download":
            before = shutil.disk_usage(cache).used
            wait_until(run, lambda: shutil.disk_usage(cache).used > before + (20 << 20))
        elif phase.lock or phase.under_way:
            waits = f"pgrep -f '{STEP}' | xargs -I@ ls -l /proc/@/fd | grep locks/{phase.lock}"
            story.root.check_output(
                "timeout 900 sh -c %s", f"until {phase.under_way or waits}; do sleep 0.02; done"
            )
        else:
            time.sleep(0.2)
    if name != "packages":  # nothing can mend an rpm transaction that lost its power
        story.root.check_output(END_STEPS)
    story.root.run("pkill -fx 'sleep 900'")
    story.require_training()


FAULTS = [
    pytest.param(name, fault, id=f"{name}-{fault.__name__}")
    for name, phase in PHASES.items()
    for fault in (fill_the_disk, kill_it)[not phase.writes :]
]


@pytest.mark.parametrize(("name", "fault"), FAULTS)
def test_a_phase(story, cache, name, fault):
    fault(story, cache, name)
    assert story.active() == "tf2.20"


def test_the_run_after_them_all_converges(story, cache):
    assert "Trained earlier: 1 ranks" in story.converge("b").text
    assert story.converge("b").changed == 0


@pytest.fixture(scope="module")
def seconds(story):
    """How long the deployments below take, up to their summary."""
    story.make_room()
    story.choose("timed", fxstack_train=False)
    start = time.monotonic()
    with story.paused_before("Gather the results"):
        return time.monotonic() - start


@pytest.mark.parametrize("seed", range(10))
def test_a_seeded_point(story, seconds, seed):
    """One in each tenth of a run. Every other time the task lives on, and meets the next run."""
    story.make_room()
    before = story.active()
    story.choose(f"seed{seed}", fxstack_train=False)
    run = story.start_and_pause_before("Gather the results")
    time.sleep(seconds * (seed + random.Random(seed).random()) / 10)
    assert run.process.poll() is None, run.log.read_text()[-3000:]
    kill(run, workers=seed % 2)
    if seed % 2:
        story.root.check_output(END_STEPS)
    assert story.active() in (before, f"seed{seed}")
    story.require_training()
    story.converge(f"seed{seed}")

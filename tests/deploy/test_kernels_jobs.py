"""Building, timing and verifying the kernels from a login node, against the double of PJM."""

from __future__ import annotations

import json

from fxstack._core.artifacts import Artifact
from fxstack._core.files import read_record, write_record
from fxstack._deploy.actions import kernels
from fxstack._node.build import kernel_build
from tests.deploy.test_executor import site  # noqa: F401
from tests.support import fake_release, script, stock, tool, wheel


def test_the_library_is_built_in_a_job(site, tmp_path):  # noqa: F811
    tool("make")
    site.prefix.create()
    file = wheel(tmp_path, "tensorflow")
    recipe = {
        "sources": {"Makefile": "libfxstack_kernels.so:\n\techo $$PJM_JOBID > $@\n"},
        "tensorflow": stock(site.prefix.store, file.name, file.read_bytes()).record(),
        "compiler": {"cxx": "/usr/bin/g++"},
        "file": "built.so",
    }
    site.own()
    where = {"key": "kernels-1", "build_dir": str(site.pjm.parent / "build"), "jobs": 1}
    built = site.call(kernel_build.compile_library, recipe=recipe, **where)
    assert site.prefix.store.require(Artifact.of(built)).read_text() == f"{site.jobs[0]['id']}\n"


def test_timing_and_verifying_are_a_short_job_each_and_the_login_node_records(site):  # noqa: F811
    timing = {"ways": {"onednn": {"seconds_per_step": 1.5}}, "fastest": "onednn"}
    report = {"format": 1, "machine": {}, "models": {"short": timing}, "ok": True, "findings": []}
    text = json.dumps({**report, "kernels": "%s"})
    path = fake_release(site.prefix, "a")
    write_record(path / "manifest.json", {"kernels": {"library": "so"}})
    script(path / "bin/fxstack", f"echo noise; printf '{text}' \"$FXSTACK_KERNELS in $PJM_JOBID\"")
    site.own()
    context = site.context(kernels="fastest")
    context.platform["release"] = "a"
    chosen = kernels.choose(context, None, kernels.measure(context)["timing"])
    assert chosen["verified_kernels"] == f"onednn in {site.jobs[1]['id']}"
    assert kernels.record(context, None, chosen["choice"])["changed"]
    assert read_record(site.prefix.kernel_record("a"))["way"] == "onednn"
    assert [(job["nodes"], job["seconds"]) for job in site.jobs] == [(1, 1980), (1, 1080)]

"""Each stack's TensorFlow and kernels on an emulated A64FX, with EL8's own glibc.

conda-forge's sysroot is that glibc. Its GCC 14 stands in for a gcc-toolset, and its C++ library is newer.
"""

from __future__ import annotations

import json
import os
from pathlib import Path

import pytest

from benchmarks.kernels import cache, machine, wheels
from fxstack._stacks import stacks
from tests.emulation import host_tools
from tests.spack import conda_forge

SYSROOT = "sysroot_linux-aarch64=2.28"
TRIPLE = "aarch64-conda-linux-gnu"


class Node:
    def __init__(self, stack: stacks.Stack) -> None:
        host_tools.require("qemu-aarch64-static", "micromamba", "make", wheels.PYTHON)
        self.stack, self.toolchain = stack, conda_forge.prefix("gxx_impl_linux-aarch64=14", SYSROOT)
        self.prefix = conda_forge.prefix("python=3.11", "libstdcxx", platform="linux-aarch64")

    def library(self) -> Path:
        variables = [f"CXX={self.toolchain}/bin/{TRIPLE}-g++", "LDFLAGS=-static-libstdc++"]
        variables.append(f"TF_DIR={wheels.tensorflow(cache.DEFAULT, 'aarch64', self.stack)}")

        def fill(folder: Path) -> None:
            cache.run("make", "-j2", "-C", folder, "-f", self.stack.kernels / "Makefile", *variables)

        inputs = [variables, *sorted(self.stack.kernels.iterdir())]
        return cache.kept(cache.DEFAULT, f"kernels-el8-{self.stack.name}", inputs, fill) / machine.LIBRARY

    def python(self, *arguments: object) -> str:
        environment = wheels.environment(cache.DEFAULT, "aarch64", self.stack)
        folders = environment["PYTHONPATH"].split(os.pathsep)
        wheels.compile_natively(cache.DEFAULT, self.prefix / "lib/python3.11", *folders)
        qemu = ["qemu-aarch64-static", "-cpu", "a64fx", "-L", self.toolchain / TRIPLE / "sysroot"]
        qemu += ["-E", f"LD_PRELOAD={self.prefix}/lib/libstdc++.so.6"]
        return cache.run(*qemu, self.prefix / "bin/python3.11", "-S", *arguments, env=environment)


@pytest.fixture(scope="module", params=["tf2.20", "tf2.22"])
def node(request) -> Node:
    return Node(stacks.find(request.param))


def test_the_c_library_is_el8s(node):
    assert node.python("-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))").strip() == "glibc 2.28"


def test_the_kernels_compute_what_tensorflow_does(node):
    compare = cache.REPO / "molecule/kernels/files/compare.py"
    output = node.python(
        compare, "--library", node.library(), "--seed", 2, "--cases", 2
    )  # fails on a difference
    found = json.loads(output.splitlines()[-1])
    print(found)
    assert (found["failures"], set(found["implementations"])) == (0, {"sve_512", "tensorflow"})
    assert {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", "MatMul", "Einsum"} <= set(found["ops"])

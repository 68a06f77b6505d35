"""fx-onednn builds Debian's copy of upstream's source for A64FX, and qemu runs the result."""

import shutil
import subprocess
from pathlib import Path

import debian
import pytest
from harness import CACHE

pytestmark = pytest.mark.builds

CROSS = "aarch64-linux-gnu"
PRIMITIVES = "CONVOLUTION;REORDER"
# oneDNN compiles the other primitives' kernels even when it leaves them unused.
UNUSED = "binary deconv eltwise inner_product lrn matmul normalization pool prelu reduction resampling rnn/"
UNUSED += " shuffle softmax"
NEEDED = "_list. injector rnn_utils brgemm_matmul_ f32_f32"
# For the reorders of other types than float, which are the slowest files of all.
NO_REORDERS = "#include <oneapi/dnnl/dnnl_config.h>\n#undef BUILD_REORDER\n#define BUILD_REORDER 0\n"


def script(file: Path, line: str) -> str:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{line}\n")
    file.chmod(0o755)
    return str(file)


def cross_compiler(tools: Path, name: str) -> str:
    cache = (
        f"CCACHE_DIR={CACHE}/ccache CCACHE_BASEDIR={tools.parent} ccache" if shutil.which("ccache") else ""
    )
    unused, needed = ("|".join(f"*{word}*" for word in words.split()) for words in (UNUSED, NEEDED))
    # To learn a compiler's libc, Spack asks it with -v for its loader and runs that: not an arm64 one.
    body = f"""
case "$SPACK_SHORT_SPEC: $* " in ":"*" -v "*) exec {name} "$@" ;; esac
for word; do
    shift
    case $word in */src/cpu/*.cpp)
        case ${{word##*/src/cpu/}} in
        {needed}) ;;
        {unused}) word={tools}/empty.cpp ;;
        reorder/cpu_reorder_*) set -- "$@" -include {tools}/no_reorders.h ;;
        esac
    esac
    set -- "$@" "$word"
done
exec env {cache} {CROSS}-{name} "$@" -O0"""
    tools.mkdir(exist_ok=True)
    (tools / "empty.cpp").touch()
    (tools / "no_reorders.h").write_text(NO_REORDERS)
    return script(tools / "bin" / name, body)


def cheap_tools(spack) -> dict:
    """The `packages` section. Only what saves time differs from a real build: -O0, two primitives."""
    tools = spack.folder / "tools"
    compilers = {"c": cross_compiler(tools, "gcc"), "cxx": cross_compiler(tools, "g++")}
    primitives = f"'-DDNNL_ENABLE_PRIMITIVE={PRIMITIVES}'"
    script(tools / "bin/cmake", f'exec {shutil.which("cmake")} {primitives} "$@"')
    version = subprocess.check_output([f"{CROSS}-gcc", "-dumpfullversion"], text=True).strip()
    gcc = {"spec": f"gcc@{version} languages=c,c++", "extra_attributes": {"compilers": compilers}}
    externals = {"gcc": gcc, "fx-build-wheels": {"spec": "fx-build-wheels@1 stack=tf2.20"}}
    packages = {
        name: {"externals": [{**external, "prefix": str(tools)}], "buildable": False}
        for name, external in externals.items()
    }
    host = spack.site("gcc")
    packages.update({name: {**host[name], "buildable": False} for name in ("gmake", "python")})
    return {"all": {"require": ["target=a64fx"]}, **packages}


@pytest.fixture(scope="module")
def prefix(spack):
    debian.require(f"{CROSS}-g++", "qemu-aarch64-static", "cmake", "make", "readelf")
    debian.pin(spack.clone, "tf2.20", "onednn", debian.described(*debian.upstream_source("onednn", "trixie")))
    spack.configure("packages", cheap_tools(spack))
    solver = {"reuse": False, "static_analysis": True, "targets": {"host_compatible": False}}
    spack.configure("concretizer", solver)
    spack("install", "fx-onednn stack=tf2.20 target=a64fx", FXSTACK_CROSS_BUILD="1")
    return Path(spack("location", "--install-dir", "fx-onednn").strip())


def check(prefix: Path, cpu: str) -> str:
    """The kernel's name. The program fails if any output differs from plain loops."""
    qemu = ["qemu-aarch64-static", "-cpu", cpu, "-L", f"/usr/{CROSS}"]
    return subprocess.check_output([*qemu, prefix / "libexec/onednn-check"], text=True).strip()


def test_a_convolution_runs_on_an_sve_512_kernel_and_is_right(prefix):
    assert check(prefix, "a64fx").endswith(":sve_512")


def test_it_is_linked_for_64_kib_pages_and_the_callers_threads(prefix):
    segments = subprocess.check_output(["readelf", "-lW", prefix / "lib/libdnnl.so"], text=True)
    assert {line.split()[-1] for line in segments.splitlines() if " LOAD " in line} == {"0x10000"}
    settings = (prefix / "include/oneapi/dnnl/dnnl_config.h").read_text()
    assert "#define DNNL_CPU_RUNTIME DNNL_RUNTIME_THREADPOOL" in settings

"""Moves unpacked debs to where EL8 has them. Each public function edits one RPM's file tree."""

import compileall
import os
import platform
import py_compile
import shutil
import subprocess
from pathlib import Path

ARCH = platform.machine()
TRIPLET = f"{ARCH}-linux-gnu"
_LIB = f"usr/lib/{TRIPLET}"
_TOOLSET = "opt/rh/gcc-toolset-12"
_MPI = "usr/lib64/openmpi"
_MPI_INCLUDE = f"usr/include/openmpi-{ARCH}"
_MODULE_PATH = ("etc/modulefiles", "usr/share/modulefiles")


def python3(tree: Path) -> None:
    for name in ("python3", "python3.6"):
        _link(tree / "usr/bin" / name, "/usr/libexec/platform-python")


def python311(tree: Path) -> None:
    compileall.compile_dir(
        tree / "usr/lib/python3.11",
        ddir="/usr/lib/python3.11",
        quiet=2,
        invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH,
    )


def gcc(tree: Path) -> None:
    for name, target in {"gcc": "gcc-12", "cc": "gcc-12", "cpp": "cpp-12"}.items():
        _link(tree / "usr/bin" / name, target)


def toolset(tree: Path) -> None:
    # Links to the system's shared libraries would dangle after the move.
    for link in tree.glob(f"usr/lib/gcc/{TRIPLET}/12/*.so"):
        if link.is_symlink():
            _link(link, os.path.normpath(Path("/", link.parent.relative_to(tree), link.readlink())))
    _move(tree / "usr", tree / _TOOLSET / "root/usr")


def toolset_gcc(tree: Path) -> None:
    gcc(tree)
    for name in ("ar", "nm", "ranlib"):
        _link(tree / f"usr/bin/gcc-{name}", f"gcc-{name}-12")
    # As on EL8, the compiler finds its own binutils without PATH.
    for name in ("as", "ld", "ar", "nm", "ranlib", "strip"):
        _link(tree / f"usr/lib/gcc/{TRIPLET}/12/{name}", f"../../../../bin/{name}")
    toolset(tree)
    _write(tree / _TOOLSET / "enable", f"export PATH=/{_TOOLSET}/root/usr/bin${{PATH:+:$PATH}}\n")


def toolset_gxx(tree: Path) -> None:
    for name in ("g++", "c++"):
        _link(tree / "usr/bin" / name, "g++-12")
    toolset(tree)


def openmpi(tree: Path) -> None:
    """Programs and libraries move. Plugins, help and settings stay at their compiled-in paths."""
    for name in ("orterun", "orted", "ompi_info", "orte-clean", "opal_wrapper"):
        _move(tree / "usr/bin" / name, tree / _MPI / "bin" / name)
    shutil.rmtree(tree / "usr/bin")
    _link(tree / "usr/bin/orted", f"/{_MPI}/bin/orted")  # A lone rank looks only in the compiled-in folder.
    for wrapper_data in tree.glob("usr/share/openmpi/*-wrapper-data.txt"):
        wrapper_data.unlink()
    for name in ("mpirun", "mpiexec"):
        _link(tree / _MPI / "bin" / name, "orterun")
    for library in list(tree.glob(f"{_LIB}/lib*")):
        _move(library, tree / _MPI / "lib" / library.name)
    binaries = [path for path in tree.rglob("*") if _is_elf(path)]
    subprocess.run(["patchelf", "--set-rpath", f"/{_MPI}/lib", *binaries], check=True)
    _write(tree / "etc/openmpi/openmpi-mca-params.conf", "")
    _write(
        tree / f"usr/share/modulefiles/mpi/openmpi-{ARCH}",
        f"#%Module 1.0\nconflict mpi\nprepend-path PATH /{_MPI}/bin\n"
        f"prepend-path LD_LIBRARY_PATH /{_MPI}/lib\nsetenv MPI_HOME /{_MPI}\n",
    )


def openmpi_devel(tree: Path) -> None:
    debian = tree / "debian"
    _move(tree / "usr", debian / "usr")
    _move(debian / _LIB / "openmpi/include", tree / _MPI_INCLUDE)
    for name in ("libmpi.so", "libmpi_cxx.so"):
        _link(tree / _MPI / "lib" / name, f"{name}.40")
    for name in ("mpicc", "mpicxx", "mpic++"):
        _link(tree / _MPI / "bin" / name, "opal_wrapper")
        _write(tree / "usr/share/openmpi" / f"{name}-wrapper-data.txt", _wrapper_data(cxx=name != "mpicc"))
    shutil.rmtree(debian)


def sudo(tree: Path) -> None:
    _write(
        tree / "etc/sudoers",
        "Defaults env_reset\nDefaults secure_path = /sbin:/bin:/usr/sbin:/usr/bin\n"
        "root ALL=(ALL) ALL\n%wheel ALL=(ALL) ALL\n#includedir /etc/sudoers.d\n",
    )
    for name in ("sudoers", "sudoers.d/README"):
        (tree / "etc" / name).chmod(0o440)


def lmod(tree: Path) -> None:
    for name in ("lua", "luac"):
        _link(tree / "usr/bin" / name, f"{name}5.3")
    _link(tree / "etc/csh/login.d/lmod", "/usr/share/lmod/lmod/init/cshrc")
    _module_path(tree, "etc/lmod/modulespath")


def environment_modules(tree: Path) -> None:
    _module_path(tree, "etc/environment-modules/modulespath")


def firewalld(tree: Path) -> None:
    for script in (*tree.glob("usr/bin/firewall-*"), tree / "usr/sbin/firewalld"):
        script.write_text("#!/usr/bin/python\n" + script.read_text().partition("\n")[2])


def nginx(tree: Path) -> None:
    (tree / "etc/nginx/conf.d").mkdir(exist_ok=True)
    _write(
        tree / "etc/nginx/nginx.conf",
        "user nginx;\nerror_log /var/log/nginx/error.log;\npid /run/nginx.pid;\nevents {}\nhttp {\n"
        "    include /etc/nginx/mime.types;\n    include /etc/nginx/conf.d/*.conf;\n"
        "    server {\n        listen 80 default_server;\n        root /usr/share/nginx/html;\n    }\n}\n",
    )


def slurm_daemon(tree: Path) -> None:
    for program in list(tree.glob("usr/sbin/*-wlm")):
        _move(program, program.with_name(program.name[: -len("-wlm")]))


def _wrapper_data(*, cxx: bool) -> str:
    return f"""\
project=Open MPI
project_short=OMPI
version=4.1.4
language={"C++" if cxx else "C"}
compiler={"g++" if cxx else "gcc"}
compiler_env={"CXX" if cxx else "CC"}
compiler_flags_env={"CXXFLAGS" if cxx else "CFLAGS"}
compiler_flags=-pthread
linker_flags=-Wl,-rpath -Wl,/{_MPI}/lib -Wl,--enable-new-dtags
libs={"-lmpi_cxx -lmpi" if cxx else "-lmpi"}
dyn_lib_file=libmpi.so
static_lib_file=libmpi.a
includedir=/{_MPI_INCLUDE}
libdir=/{_MPI}/lib
"""


def _module_path(tree: Path, setting: str) -> None:
    for folder in _MODULE_PATH:
        (tree / folder).mkdir(parents=True, exist_ok=True)
    _write(tree / setting, "".join(f"/{folder}\n" for folder in _MODULE_PATH))


def _is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _link(path: Path, target: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)

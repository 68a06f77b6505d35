"""A double of Fujitsu's compiler folder: fcc, SSL2 and Fujitsu MPI on GCC, OpenBLAS and Open MPI.

On GCC, it shows only that a recipe calls fcc rightly. On clang 8, with EL8's glibc and libstdc++, it also
shows that a compiler of fcc's age takes the source: fcc's Clang mode is LLVM 7.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

VERSION = "4.10.0"
# conda-forge's packages for install()'s `clang`. It has no clang 7.
CLANG = (
    "clangxx=8.0.0",
    "llvm-openmp=8.0.1",
    "sysroot_linux-64=2.28",
    "libgcc-devel_linux-64=8.5.0",
    "libstdcxx-devel_linux-64=8.5.0",
    "libstdcxx-ng=8.5.0",
)
_HERE = Path(__file__).parent
_COMPILERS = {"fcc": "gcc", "FCC": "g++", "frt": "gfortran"}
# What Spack's fujitsu-ssl2 looks for, with SVE and without, by the host's library that stands in.
_LIBRARIES = {
    "libopenblas.so": ("fjlapack", "fjlapackex", "fjlapacksve", "fjlapackexsve"),
    "libgomp.so": ("fjomp", "fjomphk"),
    "libgfortran.so": ("fj90i", "fj90f", "fj90rt", "fjsrcinfo"),
}
_ARCHIVES = ("ssl2mt", "ssl2mtex", "ssl2mtsve", "ssl2mtexsve", "fj90fmt", "fj90fmt_sve")


def lacking() -> list[str]:
    """The tools that install() needs and this host has not. Name them in a skip."""
    missing = [name for name in ("bash", *_COMPILERS.values(), "mpicc", "mpirun") if not shutil.which(name)]
    return missing or [name for name in _LIBRARIES if not _library(name).exists()]


def install(folder: Path, fast: bool = False, clang: Path | None = None) -> Path:
    """Lay out the compiler's folder and return it. `fast` compiles at -O0, whatever is asked.

    `clang` is a prefix with the packages in CLANG, to put behind fcc and FCC in place of GCC.
    """
    if lacking():
        raise RuntimeError(f"The fcc double needs {', '.join(lacking())}.")
    folder = Path(folder).resolve()
    for part in ("bin", "lib64", "include/mpi/fujitsu", "clang-comp/include", "calls"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    compilers = {name: shutil.which(real) for name, real in _COMPILERS.items()}
    if clang:
        compilers.update(_lay_out_clang(folder, clang))
    for name, real in compilers.items():
        settings = {"real": real, "version": VERSION, "fast": "yes" if fast else ""}
        _script(folder, name, "fujitsu_compiler.sh", machine=os.uname().machine, **settings)
        _script(folder, f"mpi{name}", "fujitsu_mpi_wrapper.sh")
    for name in ("mpirun", "mpiexec"):
        _script(folder, name, "fujitsu_mpirun.sh", real=shutil.which("mpirun"))
    _lay_out_ssl2(folder)
    _lay_out_mpi(folder)
    return folder


def calls(folder: Path) -> list[list[str]]:
    """Each call, oldest first: the program's name, the words of fcc_ENV or FCC_ENV, its arguments."""
    records = sorted(Path(folder, "calls").iterdir())
    return [os.fsdecode(record.read_bytes()).split("\0")[:-1] for record in records]


def forget(folder: Path) -> None:
    """Clear the record of calls."""
    for record in Path(folder, "calls").iterdir():
        record.unlink()


def _lay_out_clang(folder: Path, prefix: Path) -> dict[str, Path]:
    """Returns the programs behind fcc and FCC."""
    for part in ("clang-comp/bin", "clang-comp/lib"):
        (folder / part).mkdir(exist_ok=True)
    # Only these: the prefix's other headers and libraries are no part of EL8 or fcc.
    _link(folder / "clang-comp/include/omp.h", prefix / "include/omp.h")
    _link(folder / "lib64/libomp.so", prefix / "lib/libomp.so")
    for name in ("libstdc++.so", "libgcc_s.so"):
        _link(folder / "clang-comp/lib" / name, prefix / "lib" / name)
    programs = {"fcc": "clang", "FCC": "clang++"}
    for name in programs.values():
        _script(folder, name, "fujitsu_clang.sh", within="clang-comp/bin", prefix=prefix)
    return {ours: folder / "clang-comp/bin" / name for ours, name in programs.items()}


def _lay_out_ssl2(folder: Path) -> None:
    for real, names in _LIBRARIES.items():
        for name in names:
            _link(folder / f"lib64/lib{name}.so", _library(real))
    for name in _ARCHIVES:
        (folder / f"lib64/lib{name}.a").write_text("!<arch>\n")
    (folder / "include/cblas.h").write_text("#include <cblas-openblas.h>\n")
    (folder / "clang-comp/include/cssl.h").write_text("/* Spack finds SSL2's headers by this one. */\n")


def _lay_out_mpi(folder: Path) -> None:
    for entry in Path(_output("mpicc", "--showme:incdirs").split()[0]).iterdir():
        _link(folder / "include/mpi/fujitsu" / entry.name, entry)
    for library in Path(_output("mpicc", "--showme:libdirs").split()[0]).glob("libmpi*.so"):
        _link(folder / "lib64" / library.name, library)


def _script(folder: Path, name: str, body: str, within: str = "bin", **settings: object) -> None:
    """Settings are written in, since bazel's actions run with no environment."""
    values = {"folder": folder, "name": name, **settings}
    lines = [f"{key}={shlex.quote(str(value))}" for key, value in values.items()]
    file = folder / within / name
    file.write_text("\n".join([f"#!{shutil.which('bash')}", *lines, (_HERE / body).read_text()]))
    file.chmod(0o755)


def _link(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target.resolve())


def _library(name: str) -> Path:
    return Path(_output("gcc", f"-print-file-name={name}"))


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

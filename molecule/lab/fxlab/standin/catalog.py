"""What the stand-in holds, and which debs each of its RPMs delivers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import layouts

PYTHON36 = "/usr/libexec/platform-python3.6.d"

BASE_DEBS = (
    # A bare node.
    *("systemd", "systemd-sysv", "dbus", "openssh-server", "openssh-client", "ca-certificates"),
    *("dnf", "rpm", "gpg", "gpg-agent", "iproute2", "procps", "less", "netbase", "tzdata"),
    # Only for the build, which removes them.
    *("createrepo-c", "patchelf"),
    # Libraries that the RPMs' programs load.
    *("libbinutils", "libctf0", "libctf-nobfd0", "libjansson4", "libisl23", "libmpc3", "libcc1-0"),
    *("libgomp1", "libatomic1", "libquadmath0", "libnuma1", "libcurl3-gnutls", "libcurl4", "libpci3"),
    *("libhwloc15", "libevent-core-2.1-7", "libevent-pthreads-2.1-7", "libpmix2", "libnl-route-3-200"),
    *("python3-firewall", "python3-nftables"),
)


@dataclass(frozen=True)
class Rpm:
    name: str
    debs: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    provides: tuple[str, ...] = ()
    version: str = ""  # By default, that of the first deb.
    without: tuple[str, ...] = ()  # Globs of files to leave out.
    layout: Callable[[Path], None] | None = None  # Turns the unpacked debs into EL8's layout.
    post: str = ""
    preinstalled: tuple[str, ...] = ()  # Files of the bare node that the package owns.


def _devel(name: str, deb: str) -> Rpm:
    return Rpm(name, (deb,), requires=("glibc-devel",), without=("**/*.a",))


def _bare(name: str, version: str, *files: str, provides: tuple[str, ...] = ()) -> Rpm:
    return Rpm(name, version=version, preinstalled=files, provides=provides)


_BINUTILS = ("binutils", f"binutils-{layouts.TRIPLET.replace('_', '-')}")
_GCC = ("gcc-12", "cpp-12", "libgcc-12-dev")
_GCC_EXTRAS = ("**/*lto-dump*", "**/lib*san.*", "**/lib*san_preinit.o", "**/libitm.*")
_BINUTILS_EXTRAS = ("**/*gold*", "**/*dwp", "**/*gprofng*", "**/*gp-*")
_MPI_EXTRAS = (
    *("mpifh", "usempi", "java"),  # Other languages.
    *("oshmem", "mca_atomic", "mca_memheap", "mca_scoll", "mca_sshmem"),  # OpenSHMEM.
    *("_ofi", "_ucx", "_uct", "psm", "openib", "verbs"),  # Fabrics that a container lacks.
)
_RELOAD_UNITS = "systemctl daemon-reload || :"
_NO_INIT_SCRIPT = ("etc/init.d",)  # systemd would make a second service of it.

RPMS = (
    _bare(
        "rocky-release",
        "8.10",
        "/etc/redhat-release",
        provides=("system-release", "redhat-release", "system-release(releasever) = 8"),
    ),
    _bare("bash", "5.2", "/usr/bin/bash", provides=("/bin/sh",)),
    _bare("dnf", "4.14.0", "/usr/bin/dnf", provides=("python3-dnf",)),
    _bare("rpm", "4.18.0", "/usr/bin/rpm"),
    _bare("systemd", "252", "/usr/bin/systemctl"),
    _bare("platform-python", "3.6.15", "/usr/libexec/platform-python"),
    _bare("openssh-clients", "9.2p1", "/usr/bin/ssh", "/usr/bin/scp", "/usr/bin/sftp"),
    _bare("openssh-server", "9.2p1", "/usr/sbin/sshd"),
    _bare("ca-certificates", "2023", "/etc/pki/tls/certs/ca-bundle.crt"),
    _bare("gzip", "1.12", "/usr/bin/gzip"),
    _bare("gnupg2", "2.2.40", "/usr/bin/gpg", "/usr/bin/gpgconf"),
    _bare("which", "2.21", "/usr/bin/which"),
    _bare("iproute", "6.1.0", "/usr/bin/ip"),
    _bare("procps-ng", "4.0.2", "/usr/bin/ps"),
    Rpm("python36", version="3.6.15", provides=("python3",), layout=layouts.python3),
    Rpm(
        "python3.11",
        (
            *("python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib", "python3-distutils"),
            *("python3-lib2to3", "python3.11-venv", "python3-pip-whl", "python3-setuptools-whl"),
        ),
        without=("**/EXTERNALLY-MANAGED", "**/sitecustomize.py", "usr/lib/binfmt.d", "usr/share/binfmts"),
        layout=layouts.python311,
    ),
    Rpm(
        "python3.11-devel",
        ("libpython3.11-dev", "libpython3.11"),
        requires=("python3.11",),
        without=("**/*.a",),
    ),
    Rpm("glibc-devel", ("libc6-dev", "linux-libc-dev", "libcrypt-dev"), without=("**/libc.a", "**/libm-*.a")),
    Rpm("binutils", _BINUTILS, without=_BINUTILS_EXTRAS),
    Rpm("gcc", _GCC, requires=("binutils", "glibc-devel"), without=_GCC_EXTRAS, layout=layouts.gcc),
    Rpm("gcc-toolset-12-binutils", _BINUTILS, without=_BINUTILS_EXTRAS, layout=layouts.toolset),
    Rpm(
        "gcc-toolset-12-gcc",
        _GCC,
        requires=("gcc-toolset-12-binutils", "glibc-devel"),
        without=_GCC_EXTRAS,
        layout=layouts.toolset_gcc,
    ),
    Rpm(
        "gcc-toolset-12-gcc-c++",
        ("g++-12", "libstdc++-12-dev"),
        requires=("gcc-toolset-12-gcc",),
        layout=layouts.toolset_gxx,
    ),
    Rpm(
        "openmpi",
        ("openmpi-bin", "libopenmpi3", "openmpi-common"),
        requires=("openssh-clients",),
        without=tuple(f"usr/lib/**/*{part}*" for part in _MPI_EXTRAS),
        layout=layouts.openmpi,
    ),
    Rpm("openmpi-devel", ("libopenmpi-dev",), requires=("openmpi",), layout=layouts.openmpi_devel),
    _devel("openssl-devel", "libssl-dev"),
    _devel("zlib-devel", "zlib1g-dev"),
    _devel("bzip2-devel", "libbz2-dev"),
    _devel("xz-devel", "liblzma-dev"),
    _devel("sqlite-devel", "libsqlite3-dev"),
    _devel("libffi-devel", "libffi-dev"),
    *(Rpm(name, (name,)) for name in ("make", "git", "patch", "tar", "unzip", "curl", "numactl", "lsof")),
    *(Rpm(name, (name,)) for name in ("pciutils", "bzip2", "file", "patchelf")),
    Rpm("xz", ("xz-utils",)),
    Rpm("tcsh", ("tcsh",)),
    Rpm("tcl", ("tcl8.6", "libtcl8.6", "tcl")),
    Rpm("sudo", ("sudo",), layout=layouts.sudo),
    Rpm(
        "Lmod",
        ("lmod", "lua5.3", "lua-filesystem", "lua-json", "lua-lpeg", "lua-posix", "lua-term"),
        requires=("tcl",),
        provides=("environment(modules)",),
        layout=layouts.lmod,
    ),
    Rpm(
        "environment-modules",
        ("environment-modules",),
        requires=("tcl",),
        provides=("environment(modules)",),
        layout=layouts.environment_modules,
    ),
    Rpm(
        "tinyproxy",
        ("tinyproxy-bin", "tinyproxy"),
        without=_NO_INIT_SCRIPT,
        post=f"""id tinyproxy > /dev/null 2>&1 || useradd --system --shell /sbin/nologin tinyproxy
install -d -o tinyproxy -g tinyproxy /var/log/tinyproxy /run/tinyproxy
{_RELOAD_UNITS}""",
    ),
    Rpm(
        "nginx",
        ("nginx", "nginx-common"),
        without=(*_NO_INIT_SCRIPT, "etc/default", "etc/ufw", "etc/logrotate.d", "etc/nginx/*-*abl*"),
        layout=layouts.nginx,
        post=f"""id nginx > /dev/null 2>&1 || useradd --system --home /var/lib/nginx -s /sbin/nologin nginx
install -d -m 770 -o nginx -g root /var/lib/nginx /var/lib/nginx/tmp /var/log/nginx
{_RELOAD_UNITS}""",
    ),
    Rpm("firewalld", ("firewalld",), layout=layouts.firewalld, post=_RELOAD_UNITS),
    Rpm(
        "munge",
        ("munge", "libmunge2"),
        without=_NO_INIT_SCRIPT,
        post=f"""id munge > /dev/null 2>&1 || useradd --system --shell /sbin/nologin munge
install -d -m 700 -o munge -g munge /etc/munge /var/lib/munge /var/log/munge
{_RELOAD_UNITS}""",
    ),
    Rpm("slurm", ("slurm-client", "slurm-wlm-basic-plugins"), requires=("munge",)),
    *(
        Rpm(
            f"slurm-{daemon}",
            (daemon,),
            requires=("slurm",),
            without=_NO_INIT_SCRIPT,
            layout=layouts.slurm_daemon,
            post=_RELOAD_UNITS,
        )
        for daemon in ("slurmctld", "slurmd")
    ),
    # On the vendor's list, but fxstack never runs them: empty.
    Rpm("cmake", version="3.26.5"),
    Rpm("gcc-gfortran", version="8.5.0", requires=("gcc",)),
    Rpm("tk", version="8.6.8", requires=("tcl",)),
)


def repackaged_debs() -> list[str]:
    return sorted({deb for rpm in RPMS for deb in rpm.debs})

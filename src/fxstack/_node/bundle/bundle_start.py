"""`sh BUNDLE`: from a bundle and a system Python to a controller, and on to site.yml."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import List, Optional, Tuple

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, children, delete, fingerprint, locked, write_atomically
from fxstack._core.os_release import parse_os_release
from fxstack._node.bundle import bundle_tree
from fxstack._node.bundle.reader import Bundle, rpm_mismatch

CLONE, WHEELS, LOCK = "controller/fxstack", "controller/wheels", "controller/lock.json"
_STATE = ".bundle"  # in the controller's folder: "unfinished", or the ID of what it holds
_DESCRIBE = "import platform, ssl, venv; print('.'.join(platform.python_version_tuple()[:2]))"


def main(file: str, arguments: List[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"sh {shlex.quote(file)}",
        usage="%(prog)s [--dir DIR] [-i INVENTORY ...]",
        description="Check this bundle and set up its controller. With options of ansible-playbook, "
        "such as -i, go on to run site.yml.",
        allow_abbrev=False,
    )
    parser.add_argument("--dir", help="where the controller goes; default: ./fxstack-ID")
    options, for_ansible = parser.parse_known_args(arguments)
    try:
        bundle = _checked(Path(os.path.abspath(file)))
        contents = fingerprint([bundle.files.get(name) for name in (CLONE + ".sha256", LOCK, "stack.sha256")])
        folder = Path(os.path.abspath(options.dir or f"fxstack-{contents[:8]}"))
        _set_up(bundle, folder, contents)
        return _deploy(bundle, folder, for_ansible) if for_ansible else _say_next(folder, file)
    except (FxstackError, OSError) as error:
        print(f"fxstack: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        return 130


def _checked(path: Path) -> Bundle:
    print(f"Checking {path}", flush=True)
    bundle = Bundle(path)
    damage = bundle.damage()
    if damage:
        raise FxstackError("\n".join(damage[:10]))
    if LOCK not in bundle.files:
        raise BadInputError(f"{path} holds no controller. Set fxstack_bundle, and run site.yml from a clone.")
    return bundle


def _set_up(bundle: Bundle, folder: Path, contents: str) -> None:
    state = folder / _STATE
    if children(folder) and not (state.is_file() and state.read_text() in ("", contents)):
        raise BadInputError(f"{folder} holds something else. Name another folder with --dir.")
    if state.is_file() and state.read_text() == contents:
        return
    pythons = json.loads(bundle.read(LOCK).decode())["pythons"]
    _install_tools(bundle, pythons)
    python = _python(pythons)
    if not python:
        raise FxstackError(
            "Ansible needs one of Python {}, and this host has none. Install one (dnf install python3.11), "
            "or start as root on a host that the bundle's RPMs are for.".format(", ".join(sorted(pythons)))
        )
    print(f"Setting up the controller in {folder}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(state):
        if state.read_text() != contents:
            for leftover in set(children(folder)) - {state}:
                delete(leftover)
            _write_clone(bundle, folder)
            _make_venv(bundle, folder, python[0], pythons[python[1]][os.uname().machine])
            state.write_text(contents)


def _python(pythons: Json) -> Optional[Tuple[str, str]]:
    """The path and version of the most preferred one."""
    for program in filter(None, map(shutil.which, [*(f"python{version}" for version in pythons), "python3"])):
        done = subprocess.run([program, "-I", "-c", _DESCRIBE], stdout=-1, stderr=subprocess.DEVNULL)
        version = done.stdout.decode().strip()
        if os.uname().machine in pythons.get(version, {}):
            return program, version
    return None


def _install_tools(bundle: Bundle, pythons: Json) -> None:
    """What the controller lacks, from the bundle's RPMs, if they are for this host."""
    record = bundle.parts.get("rpms")
    if os.geteuid() or not record or not shutil.which("dnf"):
        return
    system = parse_os_release(Path("/etc/os-release").read_text(encoding="utf-8"))
    if bundle.arch != os.uname().machine or rpm_mismatch(record, system):
        return
    offered = [f"python{version}" for version in pythons if f"python{version}" in record["provides"]]
    names = ([] if _python(pythons) else offered[:1]) + ([] if shutil.which("ssh") else ["openssh-clients"])
    if not names:
        return
    print(f"Installing {' '.join(names)} from the bundle", flush=True)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        bundle_tree.write_folder(bundle, "rpms", Path(folder, "rpms"))
        keys = " ".join(key.as_uri() for key in children(Path(folder, "rpms/keys")))
        repository = f"[fxstack]\nname=fxstack\nbaseurl=file://{folder}/rpms\ngpgcheck=1\ngpgkey={keys}\n"
        Path(folder, "fxstack.repo").write_text(repository)
        own = [f"--setopt=reposdir={folder}", f"--setopt=cachedir={folder}/cache", "--noplugins"]
        _run("dnf", "--assumeyes", *own, "install", *names)


def _write_clone(bundle: Bundle, folder: Path) -> None:
    bundle_tree.write_folder(bundle, CLONE, folder)
    bundle_tree.write_folder(bundle, "stack", folder / "stacks")
    (folder / "stacks/configure").chmod(0o755)
    collection = folder / "collections/ansible_collections/fxstack/hpc"
    collection.mkdir(parents=True)
    for name in ("meta", "playbooks", "plugins", "roles"):
        (collection / name).symlink_to(f"../../../../{name}")


def _make_venv(bundle: Bundle, folder: Path, python: str, wheels: List[str]) -> None:
    venv = folder / ".venv"
    _run(python, "-I", "-m", "venv", "--without-pip", str(venv))
    with tempfile.TemporaryDirectory(dir=str(folder)) as scratch:
        files = {f"{WHEELS}/{name}": Path(scratch, name) for name in wheels}
        bundle_tree.write_files(bundle, files)
        pip = next(file for file in files.values() if file.name.startswith("pip-"))
        install = ["install", "--isolated", "--no-index", "--no-deps", "--no-cache-dir"]
        _run(str(venv / "bin/python"), "-I", f"{pip}/pip", *install, *map(str, files.values()))
    (packages,) = venv.glob("lib/python*/site-packages")
    (packages / "fxstack.pth").write_text(os.path.relpath(str(folder / "src"), str(packages)) + "\n")
    command = f'#!/bin/sh\nexec {shlex.quote(str(venv / "bin/python"))} -I -m fxstack "$@"\n'
    write_atomically(venv / "bin/fxstack", os.fsencode(command), 0o755)


def _run(*command: str) -> None:
    environment = {**os.environ, "PIP_CONFIG_FILE": os.devnull}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment)
    if done.returncode:
        ending = "\n".join(done.stdout.decode(errors="replace").splitlines()[-15:])
        raise FxstackError(f"{command[0]} failed. Correct the cause and run this again.\n{ending}")


def _say_next(folder: Path, file: str) -> int:
    print(
        f"The controller is in {folder}. Next:\n"
        f"  cp {shlex.quote(str(folder / 'inventories/airgap/hosts.yml'))} .    # and edit it\n"
        f"  sh {shlex.quote(file)} --dir {shlex.quote(str(folder))} -i hosts.yml"
    )
    return 0


def _deploy(bundle: Bundle, folder: Path, arguments: List[str]) -> int:
    chosen = {"fxstack_bundle": str(bundle.path), "fxstack_stack": bundle.stack}
    variables = {name: {"__ansible_unsafe": value} for name, value in chosen.items()}  # never a template
    program = str(folder / ".venv/bin/ansible-playbook")
    command = [program, "--extra-vars", json.dumps(variables), *arguments, str(folder / "site.yml")]
    os.execve(program, command, {"ANSIBLE_CONFIG": str(folder / "ansible.cfg"), **os.environ})  # noqa: S606

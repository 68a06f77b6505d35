"""The `fxstack` command. Each subcommand imports what it needs, so --help works on a broken install."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Sequence

from fxstack import __version__, _samples
from fxstack._errors import BadInputError, FxstackError


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 fine, 1 a check or job failed, 2 bad input."""
    options = _parser().parse_args(argv)
    try:
        return int(options.handler(options))
    except (FxstackError, OSError) as error:
        print(f"fxstack: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fxstack", description="TensorFlow and Horovod on A64FX clusters.")
    parser.add_argument("--version", action="version", version=f"fxstack {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="start a command on many ranks", allow_abbrev=False)
    run.add_argument("--hosts", metavar="LIST", help="such as cn[01-04],cn07; default: this host")
    run.add_argument("--nodes", type=_positive, metavar="N", help="the first N hosts, or nodes of this job")
    run.add_argument("--ranks-per-node", type=_positive, default=1, metavar="N", help="default: 1")
    run.add_argument("--dry-run", action="store_true", help="print the launch command and stop")
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    run.set_defaults(handler=_run)

    sample = commands.add_parser("sample", help="run a sample; for many ranks, under `fxstack run`")
    sample.add_argument("name", choices=_samples.NAMES)
    sample.add_argument("--steps", type=_positive, default=800, metavar="N", help="default: 800")
    sample.add_argument("--data", type=Path, metavar="DIR", help="default: the deployed data set")
    sample.add_argument("--min-accuracy", type=_fraction, default=0.0, metavar="X", help="fail below it")
    sample.set_defaults(handler=_sample)

    doctor = commands.add_parser("doctor", help="say what is wrong with this host or install, and the fix")
    doctor.set_defaults(handler=_doctor)
    for reporting in (sample, doctor):
        reporting.add_argument("--json", action="store_true", help="print the result as JSON")

    lock = commands.add_parser("lock", help="rewrite a stack's locks")
    lock.set_defaults(handler=_lock)
    summary = "record the checksums and commits that a stack's sources still lack"
    pin = commands.add_parser("pin", help=summary, description=f"{summary}; needs a network")
    pin.set_defaults(handler=_pin)
    for writing in (lock, pin):
        writing.add_argument(
            "stack", metavar="STACK", help="a shipped stack's name, or the path of a stack's folder"
        )

    import_env = commands.add_parser("import-env", help="print the vendor's env.src as inventory variables")
    import_env.add_argument("file", type=Path, metavar="FILE", help="it is read, never run")
    import_env.set_defaults(handler=_import_env)
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _fraction(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) > 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a fraction from 0 to 1, such as 0.85")
    return float(text)


def _run(options: argparse.Namespace) -> int:
    from fxstack import _hosts, _launch, _release

    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise BadInputError("There is nothing to run. For example: fxstack run -- python train.py")
    hosts = ["localhost"] if options.hosts is None else _hosts.parse(options.hosts)
    if options.hosts is None and options.nodes:
        hosts = _launch.allocated_hosts(_release.required(), options.nodes, os.environ)
    if (options.nodes or 0) > len(hosts):
        raise BadInputError(f"--nodes is {options.nodes}, but there are {len(hosts)} hosts. Add to --hosts.")
    release = _release.required()
    launch = _launch.plan(release, command, hosts[: options.nodes], options.ranks_per_node, os.environ)
    if options.dry_run:
        print(shlex.join(["env", *map("=".join, launch.settings.items()), *launch.command]))
        return 0
    if os.geteuid() == 0:
        raise BadInputError("Jobs do not run as root. Log in as an ordinary user.")
    return _launch.start(launch)


def _sample(options: argparse.Namespace) -> int:
    from fxstack import _release

    release = _release.required()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")
    from fxstack._samples import allreduce, fashion_mnist, ranks

    result = {"sample": options.name, "release": release.path.name, **ranks.start()}
    if options.name == "allreduce":
        result.update(allreduce.run())
    else:
        folder = options.data or release.prefix.data / options.name
        result.update(fashion_mnist.run(folder, options.steps, ranks.is_first() and not options.json))
    if not ranks.is_first():
        return 0
    print(
        json.dumps(result) if options.json else "\n".join(f"{key}: {value}" for key, value in result.items())
    )
    if result.get("test_accuracy", 1) < options.min_accuracy:
        raise FxstackError(f"The test accuracy is {result['test_accuracy']}, below {options.min_accuracy}.")
    return 0


def _doctor(options: argparse.Namespace) -> int:
    from fxstack import _doctor, _release
    from fxstack._checks.model import render

    release = _release.running()
    facts, findings = _doctor.examine(release)
    healthy = all(finding.level != "error" for finding in findings)
    if options.json:
        report = {"format": 1, "host": facts["hostname"], "release": release and release.path.name}
        print(json.dumps({**report, "ok": healthy, "findings": [finding._asdict() for finding in findings]}))
    else:
        print(render((facts["hostname"], finding) for finding in findings) or "Nothing is wrong.")
    return 0 if healthy else 1


def _lock(options: argparse.Namespace) -> int:
    from fxstack import _lock, _resolve, _stack

    stack = _stack.find(options.stack)
    for (arch, provider), lock in _resolve.resolve(stack).items():
        state = "written" if _lock.write(stack, arch, lock, provider) else "unchanged"
        print(f"{_lock.path(stack, arch, provider)}: {len(lock.packages)} packages, {state}")
    return 0


def _pin(options: argparse.Namespace) -> int:
    from fxstack import _pins, _stack

    return _pins.main(_stack.find(options.stack))


def _import_env(options: argparse.Namespace) -> int:
    from fxstack import _import_env

    text = _import_env.convert(options.file, os.environ)
    print(text, end="")
    if _import_env.CHECK in text:
        print(f"fxstack: read the comments that start with {_import_env.CHECK[:-1]}.", file=sys.stderr)
    return 0

"""`fxstack bundle`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from fxstack._commands.arguments import Commands, add_json
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json


def add_to(commands: Commands) -> None:
    bundle = commands.add_parser("bundle", help="make and read the file that crosses an air gap")
    verbs = bundle.add_subparsers(required=True, metavar="VERB")
    create = verbs.add_parser("create", help="download all that a target needs", allow_abbrev=False)
    _add_create_arguments(create)
    create.set_defaults(handler=_create)

    verify = verbs.add_parser("verify", help="check that a bundle is unaltered and complete")
    verify.set_defaults(handler=_verify)
    contents = verbs.add_parser("list", help="print what a bundle holds")
    contents.set_defaults(handler=_list)
    unpack = verbs.add_parser("unpack", help="write a bundle's files to a new folder, as a mirror")
    unpack.set_defaults(handler=_unpack)
    for reading in (verify, contents, unpack):
        reading.add_argument("file", type=Path, metavar="FILE")
    unpack.add_argument("folder", type=Path, metavar="DIR")
    for checking in (verify, unpack):
        checking.add_argument(
            "--signers", default="", metavar="FILE", help="public keys; one must have signed"
        )
    for reporting in (create, verify, contents):
        add_json(reporting)


def _add_create_arguments(create: argparse.ArgumentParser) -> None:
    add = create.add_argument
    add("--stack", default="tf2.20", metavar="NAME", help="or a stack's folder; default: %(default)s")
    add("--arch", default="aarch64", help="the nodes' architecture; default: aarch64")
    add("--provider", default="wheel", choices=("wheel", "spack"), help="as fxstack_provider")
    add("--extra-package", action="append", default=[], metavar="NAME", help="or a requirement; repeatable")
    add("--extra-locks", default="", metavar="DIR", help="keeps their lock; default: ./.fxstack-locks")
    add("--only", default="", metavar="PARTS", help="of python,python-source,rpms,spack,data,controller")
    add("-o", "--output", type=Path, metavar="FILE", help="default: fxstack-STACK-ARCH.tar")
    add("--since", type=Path, metavar="OLD", help="leave out what this earlier bundle has")
    add("--sign", default="", metavar="KEY", help="sign with this SSH key")
    add("--datasets", default="fashion-mnist", metavar="NAMES", help="the samples'; default: fashion-mnist")
    add("--data", action="append", default=[], metavar="DIR", help="a data set of your own; repeatable")
    add("--data-source", default="", metavar="DIR", help="as fxstack_data_source")
    add("--built", action="store_true", help="add the binaries that deployments left in the cache")
    add("--cache-dir", default="~/.cache/fxstack", metavar="DIR", help="default: ~/.cache/fxstack")
    add("--dry-run", action="store_true", help="print the size and stop")
    add = create.add_argument_group("RPMs").add_argument
    add("--rpm-repo", action="append", default=[], metavar="URL", help="or a folder; repeatable")
    add("--rpm-key", action="append", default=[], metavar="URL", help="or a file: the key that signs them")
    add("--rpm", action="append", default=[], metavar="NAME", help="a further package; repeatable")
    add("--os-release", default="", metavar="X.Y", help="the nodes' minor release, such as 8.8")
    add = create.add_argument_group("Spack").add_argument
    add("--spack-site", default="gcc", metavar="SITE", help="as fxstack_spack_site")
    add("--spack-variants", default="", metavar="VARIANTS", help="as fxstack_spack_variants")
    add("--spack-python", default="os", choices=("os", "build"), help="build: the nodes lack the stack's")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _redraw(line: str) -> None:
    print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def _show(options: argparse.Namespace, report: Json, text: str) -> None:
    print(json.dumps({"format": 1, **report}) if options.json else text)


def _create(options: argparse.Namespace) -> int:
    from fxstack._bundle import create, report
    from fxstack._bundle.request import Request
    from fxstack._core.artifacts import Store
    from fxstack._fetch.download import Downloader
    from fxstack._fetch.index import Index
    from fxstack._stacks import extras, stacks

    downloader = Downloader()
    cache, index = Store(Path(options.cache_dir).expanduser().resolve()), Index(downloader)
    site = extras.Site(extras.folder(options.extra_locks), cache, index, _say, options.dry_run)
    stack, packages = stacks.find(options.stack), extras.requirements(options.extra_package)
    request = Request(
        stack=extras.extended(stack, packages, options.arch, options.provider, site),
        arch=options.arch,
        cache=cache,
        downloader=downloader,
        index=index,
        say=_say,
        redraw=_redraw if sys.stderr.isatty() else None,
        datasets=options.datasets.replace(",", " ").lower().split(),
        only=options.only.replace(",", " ").lower().split(),
        data_folders=options.data,
        rpm_repositories=options.rpm_repo,
        rpm_keys=options.rpm_key,
        rpm_names=options.rpm,
        **{
            name: getattr(options, name)
            for name in (
                *("provider", "dry_run", "built", "data_source", "os_release"),
                *("spack_site", "spack_variants", "spack_python"),
            )
        },
    )
    result = create.bundle(request, options.output, options.since, options.sign)
    _show(options, result, report.of_creation(result))
    return 0


def _verify(options: argparse.Namespace) -> int:
    from fxstack._bundle import report, verify

    result = verify.examine(options.file, options.signers)
    _show(options, result, report.of_verification(result))
    return 0 if result["ok"] else 1


def _list(options: argparse.Namespace) -> int:
    from fxstack._bundle import report

    result = report.contents(options.file)
    _show(options, result, "" if options.json else report.of_contents(result))
    return 0


def _unpack(options: argparse.Namespace) -> int:
    from fxstack._bundle import signature
    from fxstack._node.bundle import bundle_tree
    from fxstack._node.bundle.reader import Bundle

    bundle = Bundle(options.file)
    problem = signature.problem(bundle.archive, options.signers)
    if problem:
        raise FxstackError(problem)
    bundle_tree.unpack(bundle, options.folder)
    print(f"Unpacked {len(bundle.files)} files into {options.folder}.")
    return 0

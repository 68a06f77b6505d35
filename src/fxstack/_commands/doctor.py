"""`fxstack doctor`."""

from __future__ import annotations

import argparse
import json

from fxstack._commands.arguments import Commands, add_json


def add_to(commands: Commands) -> None:
    doctor = commands.add_parser("doctor", help="say what is wrong with this host or install, and the fix")
    doctor.set_defaults(handler=_doctor)
    add_json(doctor)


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

"""The `lab` command."""

import argparse
from collections.abc import Sequence

from . import cluster, ssh
from .engine import find_engine
from .images import chosen_image, ensure_image
from .process import LabError, progress
from .settings import ALL_NODES, NODES, Lab, SettingError


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        lab = Lab.from_environment()
        if args.command == "up":
            _up(lab, args.nodes, args.air_gap)
        elif args.command == "down":
            cluster.down(lab, find_engine(lab))
        else:
            print(ensure_image(find_engine(lab), chosen_image()))
    except SettingError as error:
        progress(str(error))
        return 2
    except LabError as error:
        progress(str(error))
        return 1
    return 0


def _up(lab: Lab, wanted: Sequence[str], air_gap: bool) -> None:
    if unknown := [node for node in wanted if node not in ALL_NODES]:
        raise SettingError(f"no node is named {unknown[0]!r}: choose from login, and cn1 to {ALL_NODES[-1]}")
    nodes = [node for node in ALL_NODES if node in (wanted or NODES)]
    engine = find_engine(lab)
    cluster.up(lab, engine, ensure_image(engine, chosen_image()), nodes, air_gap)
    print(f"Up: {', '.join(nodes)}. Log in with: ssh -F {ssh.config_path(lab)} {nodes[0]}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lab",
        description="A cluster of EL8 containers for the tests to deploy to.",
        epilog="Reads FXSTACK_LAB_ID, FXSTACK_LAB_ENGINE and FXSTACK_LAB_IMAGE: see docs/lab.md.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    up = commands.add_parser("up", help="replace the lab with fresh nodes")
    up.add_argument("nodes", nargs="*", metavar="NODE", help=f"default: {' '.join(NODES)}")
    up.add_argument("--air-gap", action="store_true", help="no route out, and no package repository")
    commands.add_parser("down", help="remove the nodes, their network and /shared")
    commands.add_parser("image", help="build the nodes' image if it is missing, and print its tag")
    return parser

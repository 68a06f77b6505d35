"""Reading the table of what dnf would do. tests/deploy/test_packages.py has the real dnf's tables."""

from __future__ import annotations

import random
import string

import pytest

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._node.system import dnf_transaction

SECTIONS = {
    "Installing": "install",
    "Upgrading": "upgrade",
    "Installing dependencies": "install",
    "Installing weak dependencies": "install",
    "Removing dependent packages": "remove",
    "Downgrading": "downgrade",
}
NO_CHANGES = (
    "Installing module profiles:\n nginx/common\nEnabling module streams:\n python36     3.6\n"
    "Skipping packages with broken dependencies:\n gcc  aarch64  8.5.0-22.el8  baseos  19 M\n"
)


def made_up(rng: random.Random) -> tuple[str, dict[str, str], list[Json]]:
    def name() -> str:
        return "p" + "".join(rng.choices(string.ascii_letters + "0123456789+._-", k=rng.randint(3, 40)))

    def version() -> str:
        return f"{rng.choice(['', '2:'])}{rng.randint(0, 99)}.1~rc-1.module+el8.{rng.randint(0, 10)}"

    text, installed, changes = "Dependencies resolved.\n====\n Package Arch Version Repo Size\n====\n", {}, []
    for heading, action in SECTIONS.items():
        for row in range(rng.randint(0, 3)):
            new, offered = name(), version()
            if action != "install":
                installed[new] = offered if action == "remove" else version()
            after = "" if action == "remove" else offered
            changes.append({"action": action, "name": new, "before": installed.get(new, ""), "after": after})
            cells = [
                cell + rng.choice([" ", "    ", "\n" + " " * 20]) for cell in (new, "noarch", offered, "os")
            ]
            text += ("" if row else f"{heading}:\n") + f" {''.join(cells)}1.2 M\n"
            for old, had in [(name(), version()) for _ in range(rng.choice([0, 0, 2]))]:
                text += f"     replacing  {old}.x86_64 {had}\n"
                changes.append({"action": "replace", "name": old, "before": had, "after": new})
    text += rng.choice(["", NO_CHANGES]) + "\nTransaction Summary\n====\n"
    for action in dict.fromkeys(SECTIONS.values()):
        count = sum(change["action"] == action for change in changes)
        text += f"{action.title():<9} {count:>2} Package{'s' * (count > 1)}\n" if count else ""
    return text + "Skip      1 Package\n\nOperation aborted.", installed, changes


@pytest.mark.parametrize("seed", range(50))
def test_any_table_is_read_whole_or_refused(seed: int) -> None:
    text, installed, changes = made_up(random.Random(seed))
    assert dnf_transaction.parse(text, installed) == changes
    for heading in (heading for heading in SECTIONS if f"\n{heading}:" in text):
        with pytest.raises(FxstackError, match="cannot read what dnf would do"):
            dnf_transaction.parse(text.replace(f"\n{heading}:", "\nUnheard of:"), installed)


def test_libraries_are_held_but_not_their_headers_nor_what_the_admin_names() -> None:
    held = "FJSVxtclanga glibc kernel-core libgomp libibverbs libstdc++ openmpi slurm-slurmd"
    free = "glibc-devel glibc-headers kernel-headers libstdc++-devel lsof openssl-devel ucx ucx-ib libgcc"
    installed = dict.fromkeys(f"{held} {free}".split(), "1-1")
    assert dnf_transaction.held(installed, ["ucx*", "libgcc"]) == held.split()

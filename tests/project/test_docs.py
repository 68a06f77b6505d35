import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_variable_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/write_variables.py"))["page"]()
    assert (ROOT / "docs/variables.md").read_text() == page, "run `make docs`"


def test_every_variable_that_is_mentioned_exists():
    reference = set(re.findall(r"`(fxstack_\w+)", (ROOT / "docs/variables.md").read_text()))
    files = [*PAGES, *ROOT.glob("inventories/**/*.yml"), *ROOT.glob("src/**/*.py")]
    mentioned = {
        name for file in files for name in re.findall(r"(?<![\w/])fxstack_[a-z_]+", file.read_text())
    }
    tags = {f"fxstack_{role.name}" for role in ROOT.glob("roles/*")}
    assert mentioned <= reference | tags


def test_every_link_leads_to_a_file():
    targets = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text())]
    assert targets
    assert [target for target in targets if not target.exists()] == []


def test_every_check_is_in_the_troubleshooting_table():
    source = "".join(file.read_text() for file in ROOT.glob("src/**/*.py"))
    checks = set(re.findall(r"\b(?:error|warning|level)\(\s*\"([\w-]+)\"", source))
    documented = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/troubleshooting.md").read_text()))
    assert checks
    assert checks <= documented


def test_make_runs_every_scenario():
    listed = " ".join(
        re.findall(r"(?m)^(?:\w*SCENARIOS|AFTER_DEFAULT) [:+]= (.*)", (ROOT / "Makefile").read_text())
    )
    assert set(listed.split()) - {"$(AFTER_DEFAULT)"} == {
        file.parent.name for file in ROOT.glob("molecule/*/molecule.yml")
    }


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_github_workflow_passes_actionlint():
    done = subprocess.run(
        ["actionlint", *ROOT.glob(".github/workflows/*.yml")], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

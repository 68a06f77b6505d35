"""Recording changes only what it measured."""

from __future__ import annotations

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from fxstack._runtime.accept import judge, recording, references, reports, table
from tests.runtime.accept.test_accept import BASELINE, judged, nodes, ran, verdicts
from tests.support import write

KEPT = """# Agreed with the vendor
format: 1
references:
  # After the repair
  - hardware: FX700  # rack 2
    stack: tf2.20
    sample: bert-pretrain
    layout: 1x24
    parameters: {seed: 7}
    figures:
      train.examples_per_second: 100  # ours
    note: see the ticket
    # more on it

# Never loosen this
tolerance: 10%
"""


def figures(file: Path) -> dict[str, float]:
    return {e.layout: e.figures["train.examples_per_second"] for e in references.read(file).entries}


@pytest.mark.parametrize(
    "text", [BASELINE, BASELINE.replace("tolerance: 10%\n", "")], ids=["given", "default"]
)
@pytest.mark.parametrize("replace", [False, True])
def test_a_tolerance_for_one_run_loosens_no_entry(tmp_path: Path, text: str, replace: bool) -> None:
    file = write(tmp_path / "ours.yml", text)
    assert (
        judged([ran(70, layout="2x24")], file, record=True, replace=replace, tolerance=0.5)["recorded"] == 1
    )
    assert file.read_text().startswith(text)
    assert verdicts(judged([ran(60), ran(42, layout="2x24")], file)) == ["fail", "fail"]


def test_a_new_file_gets_the_tolerance(tmp_path: Path) -> None:
    judged(nodes(100), tmp_path / "new.yml", record=True, tolerance=0.05)
    assert references.read(tmp_path / "new.yml").tolerance == 0.05
    assert [file.name for file in tmp_path.iterdir()] == ["new.yml"]


def test_a_new_entry_goes_after_the_last_and_its_comments(tmp_path: Path) -> None:
    file = write(tmp_path / "ours.yml", KEPT)
    judged([ran(70, layout="2x24")], file, record=True)
    above, below = KEPT.split("\n\n")
    assert file.read_text().startswith(f"{above}\n  - hardware: FX700\n    stack: tf2.20\n")
    assert file.read_text().endswith(f"\n\n{below}")


def test_replacing_changes_the_figure_and_no_other_byte(tmp_path: Path) -> None:
    file = write(tmp_path / "ours.yml", KEPT)
    assert judged(nodes(55.5), file, record=True, replace=True)["verdict"] == "recorded"
    assert file.read_text() == KEPT.replace("100", "55.5")


def test_replacing_renews_only_a_note_that_recording_wrote(tmp_path: Path) -> None:
    for release in ("first", "second"):
        judged([ran(100, release=release)], tmp_path / "new.yml", record=True, replace=True)
    (entry,) = references.read(tmp_path / "new.yml").entries
    assert entry.note.startswith("cn1, with second, recorded on ")


def test_runs_that_differ_only_in_their_compiler_make_one_entry(tmp_path: Path) -> None:
    judged([ran(100), ran(95, node="cn2", fcc=True)], tmp_path / "new.yml", record=True)
    assert figures(tmp_path / "new.yml") == {"1x24": 100}


def test_an_entry_that_shares_its_figures_by_an_alias_is_not_changed(tmp_path: Path) -> None:
    twin = "  - {hardware: FX700, stack: tf2.20, sample: bert-pretrain, layout: 2x24, figures: *same}\n"
    text = BASELINE.replace("figures:", "figures: &same") + twin
    file = write(tmp_path / "ours.yml", text)
    report = judged(nodes(120), file, record=True, replace=True)
    assert (report["verdict"], file.read_text()) == ("fail", text)
    assert "Write its aliases out" in table.text(report)


def test_an_edit_that_breaks_the_file_during_the_runs_is_not_overwritten(tmp_path: Path) -> None:
    rules = judge.Rules(write(tmp_path / "ours.yml", BASELINE), record=True)
    before, text = rules.read(), BASELINE + "  - half typed: [\n"
    write(rules.baseline, text)
    report = judge.judge([ran(100), ran(70, layout="2x24")], rules, before)
    assert (verdicts(report), rules.baseline.read_text()) == (["pass", "not comparable"], text)
    assert report["verdict"] == "fail"


def test_a_lock_that_a_killed_run_left_is_named(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(recording, "_PATIENCE", 0)
    (tmp_path / "new.yml.lock").mkdir()
    report = judged(nodes(100), tmp_path / "new.yml", record=True)
    assert (report["verdict"], "new.yml.lock exists" in table.text(report)) == ("fail", True)


def test_runs_that_record_at_once_lose_nothing(tmp_path: Path) -> None:
    file, sizes = write(tmp_path / "ours.yml", KEPT), range(2, 8)
    wait_then_record = (
        "import sys; from fxstack import cli; import fxstack._runtime.accept.reports;"
        "print(flush=True); sys.stdin.read(); sys.exit(cli.main(sys.argv[1:]))"
    )
    children = []
    for size in sizes:
        reports.write(tmp_path / str(size), judged([ran(size, layout=f"{size}x1")]))
        words = ["accept", "--from", tmp_path / str(size), "--baseline", file, "--record", "--output="]
        command = [sys.executable, "-c", wait_then_record, *words]
        children.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.close()
    for child in children:
        with child:
            assert b"Recorded" in child.stdout.read()
    assert figures(file) == {"1x24": 100, **{f"{size}x1": size for size in sizes}}


def some_baseline(seeded: random.Random) -> tuple[str, dict[str, float]]:
    """Its text, in one of the forms that people and programs write, and its figures."""
    entries = [
        {
            "hardware": "FX700",
            "stack": "tf2.20",
            "sample": "bert-pretrain",
            "layout": f"{ranks}x1",
            **seeded.choice([{}, {"data": "ding-de-en"}]),
            "figures": {"train.examples_per_second": 1000 + ranks},
            **seeded.choice(
                [{}, {"note": "two\nlines: #1"}, {"note": "cn9, with old, recorded on 2020-01-01"}]
            ),
        }
        for ranks in seeded.sample(range(1, 5), seeded.randrange(4))
    ]
    document = dict(seeded.sample([("format", 1), ("tolerance", "10%"), ("references", entries)], 3))
    kind = seeded.choice(["json", "block", "mixed", "indented", "tabs"])
    if kind == "json":
        text = json.dumps(document, indent=seeded.choice([None, 2]))
    else:
        text = yaml.safe_dump(document, sort_keys=False, default_flow_style=kind == "mixed" and None)
        text = text.replace(" []", seeded.choice([" []", "", "  # none yet"]))
    if kind in ("indented", "tabs"):
        text = re.sub(r"(?m)^(?=[- ])", "  ", text)
    if kind == "tabs":
        text = re.sub(r"(?m)^ +", lambda blanks: "\t" * len(blanks[0]), text)
    comment = r"\g<0>" + seeded.choice(["  # 再測定", "\n# - a: b", "\n\n        # deep"])
    text = re.sub(r"(?m)(second\W+\d+|tf2\.20|format: 1)$", comment, text)
    expected = {e["layout"]: e["figures"]["train.examples_per_second"] for e in entries}
    return text.rstrip("\n") + seeded.choice(["", "\n", "\n# end\n", "\n...\n"]), expected


@pytest.mark.parametrize("seed", range(150))
def test_any_form_of_baseline_keeps_its_other_entries_its_comments_and_its_encoding(tmp_path, seed) -> None:
    seeded = random.Random(seed)
    text, expected = some_baseline(seeded)
    end, encoding = (
        seeded.choice(["\n", "\r\n"]),
        seeded.choice(["utf-8", "utf-8-sig", "utf-16", "shift_jis"]),
    )
    file = write(tmp_path / "ours.yml", text.replace("\n", end).encode(encoding))
    measured = seeded.sample(range(1, 5), 2)
    report = judged([ran(ranks, layout=f"{ranks}x1") for ranks in measured], file, record=True, replace=True)
    assert report["verdict"] == "recorded", text
    assert figures(file) == {**expected, **{f"{ranks}x1": ranks for ranks in measured}}
    after = file.read_bytes().decode(encoding)
    assert re.findall("# [^\r\n]*", after) == re.findall("# [^\n]*", text)
    assert set(re.findall("\r?\n", after)) == {end if "\n" in text else "\n"}

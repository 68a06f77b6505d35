"""What `fxstack accept` plans, and how it judges runs. Figures here are made up, but for the manual's."""

from __future__ import annotations

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from fxstack import cli
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._deploy import executor, scheduler
from fxstack._deploy.actions import acceptance
from fxstack._runtime.accept import judge, machine, measure, page, plan, references, reports, table
from fxstack._runtime.samples import parameters
from fxstack._runtime.samples.catalog import SAMPLES
from fxstack._stacks import dataset_catalog
from tests.support import write
from tests.support.nodes import facts
from tests.support.plays import Play, group, resolved

DATA = {"resnet50": "synthetic", "opennmt": "folder", "maskrcnn": "coco"}
VENDOR = {"hardware": "FX700", "stack": "tf2.2", "release": "tf2.2-a", "fcc": True}
SITE = {"hardware": "FX700", "stack": "tf2.20", "release": "tf2.20-a", "fcc": False}
BASELINE = """format: 1
tolerance: 10%
references:
  - hardware: FX700
    stack: tf2.20
    sample: bert-pretrain
    layout: 1x24
    parameters: {batch: 48}
    figures:
      train.examples_per_second: 100  # ours
"""


def options_of(settings: Json) -> Json:
    """As the role gives them."""
    return {**group(settings, "accept_"), "nodes": settings["train_nodes"]}


def ran(*values: float, sample: str = "bert-pretrain", given: Json | None = None, **changes: object) -> Json:
    """A run's record, with these as its judged figures."""
    runs: Json = {"train": {"data": changes.pop("data", DATA.get(sample, "ding-de-en")), "timed_steps": 9}}
    for figure, value in zip(references.figures_of(sample), values):
        runs.setdefault(figure.split(".")[0], {})[figure.split(".")[1]] = value
    resolved = parameters.resolve(SAMPLES[sample].parameters, given or {}, None)
    record = {"node": "cn1", **SITE, "sample": sample, "layout": "1x24", "parameters": resolved, "runs": runs}
    return {**record, **changes}


def nodes(*values: float | None) -> list[Json]:
    """None is a run that failed."""
    failure = {"error": "Rank 0 failed first: out of memory (137)."}
    return [ran(value or 1, node=f"cn{n}", **({} if value else failure)) for n, value in enumerate(values, 1)]


def judged(records: list[Json], baseline: Path | None = None, **options: object) -> Json:
    rules = judge.Rules(baseline, **options)
    return judge.judge(records, rules, rules.read())


def verdicts(report: Json) -> list[str]:
    return [each["verdict"] for figure in report["figures"] for each in figure["nodes"]]


@pytest.fixture
def baseline(tmp_path: Path) -> Path:
    return write(tmp_path / "baseline.yml", BASELINE)


@pytest.mark.parametrize(
    ("cores", "resnet", "others"),
    [
        (48, "1x12 4x12", "1x24 2x24"),
        (128, "1x12 4x12", "1x24 2x24"),
        (16, "1x4 4x4", "1x8 2x8"),
        (2, "1x1 2x1", "1x1 2x1"),
        (1, "1x1", "1x1"),
    ],
)
def test_layouts_are_the_vendors_or_what_fits(cores: int, resnet: str, others: str) -> None:
    chosen = plan.make([], "full", [], [])
    layouts = [" ".join(map(str, chosen.layouts_of(sample, cores))) for sample in chosen.samples]
    assert layouts == [resnet, *[others] * 4]


def test_a_samples_own_setting_wins_and_folders_become_whole_paths() -> None:
    settings = ["maskrcnn.steps=7", "steps=5", "image-size=256", "opennmt.data=it's $a=b.c"]
    chosen = plan.make(["opennmt", "maskrcnn"], "small", settings, [])
    assert chosen.flags("opennmt") == ["--size=small", "--steps=5", f"--data={Path.cwd()}/it's $a=b.c"]
    assert chosen.flags("maskrcnn") == ["--size=small", "--steps=7", "--image-size=256"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("resnet", "Did you mean resnet50?"),
        ("--set stps=3", "Did you mean steps?"),
        ("--set steps=0", "steps must be a whole number"),
        ("--set steps", "sets nothing"),
        ("resnet50 --set maskrcnn.data=/a", "maskrcnn, which is not to be run"),
        ("--set output=/a", "times nothing"),
        ("--layout 4", "is not a layout"),
        ("--tolerance 20", "such as 20% or 0.2, not '20'"),
        ("--record", "no file to record in"),
        ("--baseline none.yml", "Cannot read none.yml"),
        ("--baseline no/such.yml --record", "is not a folder that you can write"),
        ("--output /dev/null/a", "Cannot write reports"),
        ("--from none.json", "none.json does not exist"),
        ("--from none.json --hosts a", "Leave out --hosts"),
    ],
)
def test_bad_input_is_refused_and_nothing_written(words, message, tmp_path, monkeypatch, capsys) -> None:
    monkeypatch.chdir(tmp_path)
    assert cli.main(["accept", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("processors", "name"), [(48, "FX700"), (50, "FX1000"), (52, "FX1000")])
def test_a64fx_machines_differ_by_their_assistant_cores(processors: int, name: str) -> None:
    entry = "processor\t: {}\nCPU implementer\t: 0x46\nCPU architecture: 8\nCPU part\t: 0x001\n\n"
    assert machine.hardware("".join(map(entry.format, range(processors)))) == name


def test_other_hardware_is_named_by_its_processor() -> None:
    assert machine.hardware("processor\t: 0\nmodel name\t: Xeon  Gold 6148 \n") == "Xeon Gold 6148"
    assert machine.hardware("CPU implementer\t: 0x41\nCPU part\t: 0xd40\n") == "0x41 0xd40"


@pytest.mark.parametrize("hardware", ["FX700", "FX1000"])
@pytest.mark.parametrize(
    ("sample", "layout", "batch", "manual"),
    [
        ("resnet50", "1x12", 61, (2.2, 0.8)),
        ("resnet50", "4x12", 61, (3.0, 0.75)),
        ("opennmt", "1x24", 6144, (1350,)),
        ("opennmt", "2x24", 6144, (2400,)),
        ("bert-pretrain", "1x24", 48, (4 * 48 / 17,)),
        ("bert-pretrain", "2x24", 48, (2 * 4 * 48 / 22,)),
        ("bert-finetune", "1x24", 48, (11,)),
        ("bert-finetune", "2x24", 48, (2 * 10 * 48 / 54,)),
        ("maskrcnn", "1x24", 2, (4,)),
        ("maskrcnn", "2x24", 2, (4,)),
    ],
)
def test_the_manual_judges_the_vendors_stack(hardware, sample, layout, batch, manual) -> None:
    speeds = [3, 1, 0.84, 0.76]
    faster = 1.1 if (hardware, sample) == ("FX1000", "resnet50") else 1
    power = -1 if sample in ("resnet50", "maskrcnn") else 1
    shape = {
        **VENDOR,
        "hardware": hardware,
        "sample": sample,
        "layout": layout,
        "given": {"batch": str(batch)},
    }
    report = judged(
        [ran(*(value * (speed * faster) ** power for value in manual), **shape) for speed in speeds]
    )
    assert verdicts(report) == ["pass", "pass", "pass", "fail"] * len(manual)
    assert {figure["source"] for figure in report["figures"]} == {"manual"}
    assert "Fujitsu's" in table.text(report)


@pytest.mark.parametrize(
    "change",
    [
        {"fcc": False},
        {"stack": "tf2.20"},
        {"hardware": "AMD EPYC"},
        {"layout": "1x48"},
        {"layout": "8x2x24"},
        {"given": {"batch": "4"}},
        {"given": {"size": "small"}},
        {"data": "shapes"},
    ],
    ids=str,
)
def test_the_manual_judges_nothing_else_and_is_shown_only_beside_its_own_configuration(change: Json) -> None:
    report = judged([ran(0.1, **{"sample": "maskrcnn", **VENDOR, **change})])
    assert (report["verdict"], report["figures"][0]["reference"]) == ("not comparable", None)
    shown = ["4 (FX700 1x24)" in text for text in (table.text(report), page.html(report))]
    assert [*shown, bool(report["figures"][0]["manual"])] == ["fcc" in change or "stack" in change] * 3
    assert ("the manual's figure is for data coco, not shapes" in table.text(report)) == ("data" in change)


def test_a_lax_baseline_or_tolerance_does_not_overrule_the_manual(baseline: Path) -> None:
    write(baseline, BASELINE.replace("tf2.20", "tf2.2").replace("100", "5"))
    assert verdicts(judged([ran(5, **VENDOR)], baseline, tolerance=0.9)) == ["fail"]


def test_a_baseline_judges_with_its_tolerance_and_faster_never_fails(baseline: Path) -> None:
    assert verdicts(judged(nodes(1000, 1000, 90, 89.9), baseline)) == ["pass", "pass", "pass", "fail"]
    assert verdicts(judged(nodes(70, 69), baseline, tolerance=0.3)) == ["pass", "fail"]


def test_a_new_release_seed_or_data_path_is_comparable(baseline: Path) -> None:
    record = ran(50, release="tf2.20-b", given={"seed": "1", "data": "/elsewhere"})
    assert verdicts(judged([record], baseline)) == ["fail"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hardware": "FX1000"}, "hardware FX700, not FX1000"),
        ({"stack": "mine"}, "stack tf2.20, not mine"),
        ({"layout": "2x24"}, "layout 1x24, not 2x24"),
        ({"given": {"batch": "8"}}, "batch 48, not 8"),
        ({"given": {"size": "small", "batch": "48"}}, "size full, not small"),  # one that the file leaves out
        ({"sample": "bert-finetune"}, "lacks this sample"),
    ],
)
def test_anything_else_is_not_comparable_and_says_why(baseline: Path, change: Json, reason: str) -> None:
    report = judged([ran(100), ran(100, **change)], baseline)
    assert (report["verdict"], verdicts(report)) == ("not comparable", ["pass", "not comparable"])
    assert reason in table.text(report)


@pytest.mark.parametrize(
    ("values", "slow"),
    [((100, 80), "cn2"), ((100, 95, 300, 60, 101), "cn4"), ((50, 100, 50, 100), "cn1, cn3")],
)
def test_slow_nodes_are_pointed_out_without_a_reference(values: tuple[float, ...], slow: str) -> None:
    report = judged(nodes(*values))
    assert report["verdict"] == "not comparable"
    assert table.conclusion(report).endswith(f"Slower than their peers: {slow}.")


def test_a_longer_step_is_slower_and_other_hardware_is_no_peer() -> None:
    records = [ran(seconds, sample="maskrcnn", node=f"cn{seconds}") for seconds in (4, 6)]
    report = judged([*records, ran(60, sample="maskrcnn", node="pc", hardware="x86")])
    assert list(table.findings(report)) == ["cn6"]


@pytest.mark.parametrize("value", [None, 0, float("nan")])
def test_a_run_that_timed_nothing_fails(baseline: Path, value: float) -> None:
    report = judged([ran(value)], baseline)
    assert (report["verdict"], "more steps than warmup_steps" in table.text(report)) == ("fail", True)


def test_a_run_that_failed_on_one_node_fails_its_row(baseline: Path) -> None:
    (figure,) = judged(nodes(*[100] * 10, None), baseline)["figures"]
    assert (table.row(figure)[2], figure["verdict"]) == ("10 of 11", "fail")
    assert [each["node"] for each in figure["nodes"]][-2:] == ["cn9", "cn10"]


def test_the_nodes_that_answer_run_alone_and_then_together_in_the_layouts_of_most() -> None:
    cores, launched = {"cn1": 48, "cn3": 48, "cn4": 36}, []

    def ask(requests: Json, _: float, hear) -> Json:
        for host in [host for host in requests if host != "cn2"]:
            hear(host, {"facts": {"hardware": "FX700", "cores": cores.get(host), "machine": {}}})
            for number, case in enumerate(requests[host]["cases"]):
                launched.extend([" ".join([host, *case["launch"][:-1]])] * requests[host]["measure"])
                hear(host, {"case": number})
        return dict.fromkeys(requests, "No route.")

    release, fleet = (
        Mock(manifest={"stack": "tf2.2", "compiler": {"name": "fj"}, "mpi": None}),
        Mock(ask=ask, signals=[]),
    )
    chosen = plan.make(["resnet50"], "full", [], [])
    lost, *runs = measure.Session(release, chosen, ["cn1", "cn2", "cn3", "cn4"], 60, fleet).run(across=True)
    assert launched == [
        *(
            f"{host} --nodes=1 --ranks-per-node={ranks} --cores-per-rank=12"
            for host in cores
            for ranks in (1, 4)
        ),
        "localhost --hosts=cn[1,3-4] --ranks-per-node=4 --cores-per-rank=12",
    ]
    assert (lost, runs[-1]["layout"], runs[-1]["fcc"]) == (measure.lost("cn2", "No route."), "3x4x12", True)


def test_a_run_across_nodes_comes_last_and_counts_them() -> None:
    figures = judged([ran(150, node="8-node job", layout="8x2x24"), *nodes(10, 10)])["figures"]
    assert [table.row(figure)[:3:2] for figure in figures] == [
        ["bert-pretrain 1x24", "2"],
        ["bert-pretrain 8x2x24", "8"],
    ]


def test_a_baseline_that_cannot_be_written_loses_no_run(baseline: Path) -> None:
    write(baseline.with_name("baseline.yml.old") / "in the way")
    report = judged(nodes(100), baseline, record=True, replace=True)
    assert (report["verdict"], verdicts(report), baseline.read_text()) == ("fail", ["pass"], BASELINE)


def test_recording_takes_a_sound_nodes_figure_and_is_no_pass(tmp_path: Path) -> None:
    file = tmp_path / "new.yml"
    report = judged(nodes(100, 30, 104, None, 102), file, record=True)
    assert (report["verdict"], verdicts(report)) == ("fail", ["recorded", "fail", "recorded", "recorded"])
    assert references.read(file).entries[0].figures == {"train.examples_per_second": 102}
    assert verdicts(judged(nodes(82, 81), file)) == ["pass", "fail"]


@pytest.mark.parametrize("values", [(None,), (200, None), (200, 50), (200, 50, 200, 50)], ids=str)
def test_nothing_is_recorded_unless_most_nodes_are_sound(baseline: Path, values: tuple[float, ...]) -> None:
    report = judged(nodes(*values), baseline, record=True, replace=True)
    assert (report["verdict"], report["recorded"], baseline.read_text()) == ("fail", 0, BASELINE)
    assert ElementTree.fromstring(reports.junit(report)).findall(".//*[@message]")


def test_recording_adds_and_only_replacing_replaces(baseline: Path) -> None:
    def figures() -> Json:
        return {e.layout: e.figures["train.examples_per_second"] for e in references.read(baseline).entries}

    assert verdicts(judged([ran(50), ran(70, layout="2x24")], baseline, record=True)) == ["fail", "recorded"]
    assert (figures(), references.read(baseline).tolerance) == ({"1x24": 100, "2x24": 70}, 0.1)
    assert baseline.with_name("baseline.yml.old").read_text() == BASELINE
    assert judged([ran(50)], baseline, record=True, replace=True)["verdict"] == "recorded"
    assert figures() == {"1x24": 50, "2x24": 70}


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_sample_passes_on_what_it_recorded(sample: str, tmp_path: Path) -> None:
    records = [ran(1e-5 / 3, 123456.7, sample=sample, given={"size": "small"})]
    assert judged(records, tmp_path / "new.yml", record=True)["verdict"] == "recorded"
    assert judged(records, tmp_path / "new.yml")["verdict"] == "pass"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_may_be_saved_on_windows_and_typed_loosely(baseline: Path, encoding: str) -> None:
    expected = references.read(baseline)
    typed = BASELINE.replace("1x24", "1 × 24").replace("10%", "0.1").replace("100", '"1e2"')
    assert references.read(write(baseline, typed.replace("\n", " \r\n").encode(encoding))) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2\nnew: key", "has format 2; this fxstack reads up to 1"),
        ("format: 1", "Format: 2", "has format 2; this fxstack reads up to 1"),
        ("format: 1\n", "", "lacks the key format"),
        ("10%", "10", "tolerance must be above 0% and below 100%"),
        ("100", "1,350", "examples_per_second must be a number with no comma or unit"),
        ("100", "0", "must be above 0"),
        ("bert-pretrain", "bert-pretraining", "Did you mean bert-pretrain?"),
        ("batch: 48", "bach: 48", "Did you mean batch?"),
        ("batch: 48", "batch: many", "references[0].parameters.batch must be a whole number"),
        ("train.examples", "examples", "Did you mean train.examples_per_second?"),
        ("1x24", "24", "layout must be a layout"),
        ("# ours\n", "\n" + BASELINE.partition("references:\n")[2], "the same runs as references[0]"),
        (BASELINE, '{"format": 1, "verdict": "pass"}', "is a report, not a baseline"),
    ],
)
def test_a_mistake_in_a_baseline_is_named(baseline: Path, old: str, new: str, message: str) -> None:
    with pytest.raises(BadInputError, match=re.escape(message)):
        judge.Rules(write(baseline, BASELINE.replace(old, new)), record=True).read()


def test_a_baseline_that_is_broken_during_the_runs_loses_none(baseline: Path) -> None:
    rules = judge.Rules(baseline)
    before = rules.read()
    write(baseline, "[")
    assert judge.judge(nodes(100), rules, before)["verdict"] == "pass"


def test_junit_has_a_case_for_each_outcome(baseline: Path) -> None:
    records = [*nodes(100, 50, None), ran(9, layout="2x24"), measure.lost("cn4", "\x1b[31m<no> route\x00")]
    top = ElementTree.fromstring(reports.junit(judged(records, baseline)))
    assert [top.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "2", "1"]
    outcomes = {suite.get("name"): [case[0].tag for case in suite] for suite in top}
    assert outcomes == {
        "cn1": ["system-out", "skipped"],
        "cn2": ["failure"],
        "cn3": ["error"],
        "cn4": ["error"],
    }
    assert top.find("*[@name='cn4']//error").get("message") == "<no> route"


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, Json]] = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs) -> None:
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data: str) -> None:
        self.text += data


def test_the_page_keeps_text_as_text_and_loads_nothing(baseline: Path) -> None:
    odd = '"><img src=x>&amp;'
    records = [
        ran(100),
        ran(9, node=odd),
        ran(9, hardware=odd, release=odd),
        measure.lost(odd, f"{odd}\n{odd}"),
    ]
    shown = Page(page.html(judged(records, baseline)))
    assert [tag for tag, given in shown.tags if tag in ("img", "script", "link") or "src" in given] == []
    assert shown.text.count(odd) >= 6


def test_each_of_384_nodes_is_in_the_plot_and_the_slow_one_is_lowest(baseline: Path) -> None:
    report = judged(nodes(*(40 if n == 200 else 97 + n % 7 for n in range(1, 385))), baseline)
    shown = Page(page.html(report))
    heights = [float(given["cy"]) for tag, given in shown.tags if tag == "circle"]
    (slow,) = [float(re.match(r"M\S+ ([\d.]+)", given["d"])[1]) for tag, given in shown.tags if tag == "path"]
    assert (len(heights), 0 < min(heights) < max(heights) < slow < 190) == (383, True)
    assert len(table.text(report).splitlines()) < 10
    assert table.conclusion(report) == "Failed: cn200."


def test_reports_are_joined_and_judged_again_with_their_exit_status(baseline, tmp_path, capsys) -> None:
    def accept(*words: object) -> int:
        return cli.main(["accept", f"--output={tmp_path}/out", "--from", *map(str, words)])

    first, second = tmp_path / "first", tmp_path / "second"
    reports.write(first, judged([*nodes(100, 50), measure.lost("cn3", "No route.")]))
    reports.write(second, judged(nodes(100, 100, 100)[1:]))
    assert (accept(first, "--baseline", baseline), accept(second / "report.json")) == (1, 3)
    capsys.readouterr()
    assert accept(first, second, "--baseline", baseline, "--json") == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["format"], verdicts(printed)) == (1, ["pass"] * 3)
    assert printed == json.loads((tmp_path / "out/report.json").read_text())
    for text in ("{", '{"format": 2}', '{"format": 1, "runs": [{"node": "cn1"}]}'):
        assert accept(write(tmp_path / "other.json", text)) == 2


@pytest.mark.parametrize(
    ("samples", "given", "needed"),
    [
        ([], {}, ["bert-vocab", "ding-de-en"]),
        (["bert-finetune"], {"data": "/mrpc", "weights": "published"}, ["bert-vocab", "bert-weights"]),
        (["resnet50", "opennmt"], {"opennmt": {"data": "/toy"}}, []),
        (
            ["mnist-mirrored", "mnist-multiworker"],
            {"mnist-mirrored.dataset": "mnist"},
            ["fashion-mnist", "mnist"],
        ),
    ],
)
def test_the_role_installs_the_data_that_its_samples_need(samples, given, needed) -> None:
    assert (
        acceptance.needed_datasets(options_of(resolved(accept_samples=samples, accept_parameters=given)))
        == needed
    )
    assert set(needed) <= set(dataset_catalog.declared())


@pytest.mark.parametrize(
    "settings",
    [
        {"accept_parameters": {"maskrcnn": {"data": "~/coco"}}},
        {"accept_parameters": {"steps": [1]}},
        {"accept_tolerance": "20"},
        {"accept_record": "all"},
        {"accept_timeout": 0},
    ],
    ids=str,
)
def test_the_role_refuses_a_bad_setting_by_name(settings: Json) -> None:
    with pytest.raises(BadInputError, match=f"fxstack_{next(iter(settings))}"):
        acceptance.check(None, options_of(resolved(**settings)))


@pytest.mark.parametrize(
    ("settings", "jobs"),
    [
        ({"executor": "slurm"}, [(3, 1, ["resnet50", "opennmt", "maskrcnn"])]),
        ({"executor": "pjm"}, [(1, 4, ["resnet50"]), (1, 2, ["opennmt", "maskrcnn"])]),
        ({"executor": "pjm", "accept_across": True}, [(3, 4, ["resnet50"]), (3, 2, ["opennmt", "maskrcnn"])]),
    ],
)
def test_the_role_asks_the_scheduler_for_jobs_that_suit_the_layouts(settings, jobs, monkeypatch) -> None:
    asked = []

    def send(_, function, arguments: Json) -> object:
        if executor.JOB_TITLES.get(function) != "accept":
            return {"current": "tf2.2-a", "kind": "fujitsu"}
        job, words = (
            scheduler.job_for(context.node["scheduler"], "accept", arguments, True),
            arguments["arguments"],
        )
        assert f"--nodes={job['nodes']}" in words
        assert ("--set=maskrcnn.data=/coco" in words) == ("maskrcnn" in words)
        asked.append((job["nodes"], job["ranks_per_node"], [word for word in words if word in SAMPLES]))
        return []

    own = {
        "accept_samples": "resnet50,opennmt,maskrcnn",
        "accept_parameters": {"maskrcnn": {"data": "/coco"}},
    }
    play = Play({"login": facts()}, train_nodes=3, **own, **settings)
    context = play.on("login")
    monkeypatch.setattr(executor.Executor, "send", send)
    acceptance.run(context, options_of(play.settings))
    assert asked == jobs


@pytest.mark.parametrize(
    ("lost", "required", "accepted"),
    [("", True, False), ("", False, True), ("cn2", False, False), ("login", False, True)],
)
def test_the_role_fails_on_a_lost_node_and_by_default_without_a_reference(lost, required, accepted, tmp_path):
    hosts = {name: facts() for name in ("login", "cn1", "cn2")}
    play = Play(hosts, ("cn1", "cn2"), accept_require_reference=required, accept_reports=str(tmp_path))
    judged = acceptance.report(
        play.on("cn1"), options_of(play.settings), [{"runs": nodes(100)}], lost.split()
    )
    assert judged["accepted"] == accepted
    written = sorted(file.name for file in tmp_path.glob("*/*"))
    assert written == ["anonymous.json", "junit.xml", "report.html", "report.json"]


def test_hardware_matches_in_any_letter_case_but_a_stack_does_not() -> None:
    typed = references.Reference("fx700", "tf2.2", "resnet50", "4x12", {}, "", {})
    assert typed.differences(typed._replace(hardware="FX700")) == []
    assert typed.differences(typed._replace(stack="TF2.2")) == ["stack tf2.2, not TF2.2"]

"""Moving `current`, pruning and removal."""

from __future__ import annotations

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fxstack._core.errors import FxstackError
from fxstack._core.files import write_record
from fxstack._core.prefix import Prefix
from fxstack._node.release import cleanup, data, history, modulefile, releases
from tests.support import call, event, fake_release, prune, stock, tree, write
from tests.support.plays import write_modules

DAY = 24 * 3600


def deploy(prefix: Prefix, *names: str) -> None:
    prefix.create()
    for name in names:
        fake_release(prefix, name, *(stock(prefix.store, "a.whl", text.encode()) for text in (name, "all")))
        releases.activate(prefix, name, history.current(prefix), event=event())


def deploy_everything(prefix: Prefix) -> None:
    deploy(prefix, "a", "b")
    write_modules(prefix)
    data.install(prefix, "toy", [stock(prefix.store, "images", b"pixels").record()])


def travel(monkeypatch: pytest.MonkeyPatch, days: float) -> None:
    later = time.time() + days * DAY
    monkeypatch.setattr(time, "time", lambda: later)


def test_activation_is_a_relative_link_and_is_idempotent(prefix: Prefix) -> None:
    fake_release(prefix, "a")
    assert [releases.activate(prefix, "a", None, event=event()) for _ in range(2)] == [True, False]
    assert os.readlink(prefix.current) == "releases/a"


def test_an_incomplete_release_is_not_activated(prefix: Prefix) -> None:
    deploy(prefix, "a")
    (fake_release(prefix, "b") / "manifest.json").unlink()
    with pytest.raises(FxstackError, match="b is not complete"):
        releases.activate(prefix, "b", "a", event=event())
    assert history.current(prefix) == "a"


def test_of_two_deployments_at_once_one_wins_and_the_other_is_told(prefix: Prefix) -> None:
    deploy(prefix, "a")

    def activate(name: str) -> object:
        try:
            return call(prefix, releases.activate, name=name, expected="a", event=event())
        except FxstackError as error:
            return str(error)

    names = [fake_release(prefix, name).name for name in "bc"]
    with ThreadPoolExecutor(2) as pool:
        results = dict(zip(names, pool.map(activate, names)))
    status = releases.status(prefix)
    assert (results.pop(status["current"]), status["previous"]) == (True, "a")
    assert f"Another deployment made {status['current']} active" in results.popitem()[1]


def test_an_activation_cut_short_before_the_rename_is_finished_by_the_next(
    prefix: Prefix, monkeypatch: pytest.MonkeyPatch
) -> None:
    deploy(prefix, "a")
    replace = os.replace

    def interrupted(source: str, target: str) -> None:
        if target == str(prefix.current):
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", interrupted)
        deploy(prefix, "b")
    assert history.current(prefix) == "a"
    assert releases.activate(prefix, "b", "a", event=event())
    assert releases.status(prefix)["previous"] == "a"


def test_rolling_back_twice_goes_further_back_not_forth(prefix: Prefix) -> None:
    deploy(prefix, "a", "b", "c")
    for expected in (("b", "a"), ("a", None)):
        status = releases.status(prefix)
        releases.activate(prefix, status["previous"], status["current"], event=event("rolled back"))
        assert (history.current(prefix), releases.status(prefix)["previous"]) == expected


def test_only_a_release_that_was_never_active_is_rejected(prefix: Prefix) -> None:
    deploy(prefix, "a", "b")
    failed = fake_release(prefix, "c")
    for name in "abc":
        releases.reject(prefix, name)
    assert releases.status(prefix)["releases"] == ["a", "b"]
    assert (failed / "bin/python").exists()


def test_a_history_of_a_later_format_stops_activation(prefix: Prefix) -> None:
    deploy(prefix, "a")
    write_record(prefix.state / f"history-{prefix.arch}.json", {}, version=2)
    with pytest.raises(FxstackError, match="Update fxstack"):
        deploy(prefix, "b")
    assert history.current(prefix) == "a"


def test_a_ledger_of_a_later_format_stops_removal(prefix: Prefix) -> None:
    deploy(prefix, "a")
    write_record(prefix.state / "ledger/new.json", {}, version=2)
    before = tree(prefix.root)
    with pytest.raises(FxstackError, match="Update fxstack"):
        cleanup.remove(prefix, check=False)
    assert tree(prefix.root) == before


def test_pruning_keeps_the_active_the_previous_and_what_is_not_ours(prefix: Prefix) -> None:
    deploy(prefix, "a", "b", "c", "d")
    write(prefix.releases / "mine/notes")
    before = tree(prefix.root)
    assert prune(prefix, 0, check=True) == ["a", "b"]
    assert tree(prefix.root) == before
    assert [prune(prefix, 0, check=False) for _ in range(2)] == [["a", "b"], []]
    assert sorted(os.listdir(prefix.releases)) == ["c", "d", "mine"]
    assert {file.read_text() for file in prefix.state.glob("artifacts/*/*")} == {"c", "d", "all"}


def test_age_counts_from_when_a_release_was_last_active(
    prefix: Prefix, monkeypatch: pytest.MonkeyPatch
) -> None:
    deploy(prefix, "a")
    travel(monkeypatch, 100)
    deploy(prefix, "b", "c")
    travel(monkeypatch, 13.9)
    assert prune(prefix, 14, check=False) == []
    travel(monkeypatch, 0.2)
    assert prune(prefix, 14, check=False) == ["a"]


def test_a_release_that_awaits_activation_is_too_young_to_prune(prefix: Prefix) -> None:
    fake_release(prefix, "a")
    assert prune(prefix, 1, check=False) == []


def test_pruning_keeps_wheels_that_another_architecture_uses(tmp_path: Path) -> None:
    arm, x86 = Prefix(tmp_path, "aarch64"), Prefix(tmp_path, "x86_64")
    deploy(arm, "a", "b", "c")
    deploy(x86, "a")
    assert prune(arm, 0, check=False) == ["a"]
    assert releases.status(x86)["releases"] == ["a"]
    assert "a" in {file.read_text() for file in arm.state.glob("artifacts/*/*")}


def test_an_unused_prefix_is_not_made_by_pruning_or_removal(prefix: Prefix, tmp_path: Path) -> None:
    assert prune(prefix, 0, check=False) == cleanup.remove(prefix, check=False) == []
    assert os.listdir(tmp_path) == []


def test_removal_takes_the_folders_that_fxstack_made(prefix: Prefix, tmp_path: Path) -> None:
    deploy_everything(prefix)
    before, planned = tree(tmp_path), cleanup.remove(prefix, check=True)
    assert tree(tmp_path) == before
    assert call(prefix, cleanup.remove, check=False) == planned
    assert planned[0] == str(prefix.current)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "theirs",
    [
        [".bashrc", "thesis/draft.tex", "bin/python"],
        ["x86_64/bin/tool", "share/man/a.1", "modulefiles/gcc", "aarch64/releases/mine/manifest.json"],
        ["x86_64/releases/mine/a", "x86_64/python/mine/bin/python3", "share/fxstack/data/mine/a"],
        ["x86_64/", "share/", "modulefiles/"],
        [".fxstack/inventory.yml"],
    ],
    ids=["ordinary", "same-folders", "same-layout", "empty-folders", "own-dot-fxstack"],
)
def test_removal_leaves_a_home_directory_as_it_was(tmp_path: Path, theirs: list[str]) -> None:
    for name in theirs:
        if name.endswith("/"):
            (tmp_path / name).mkdir()
        else:
            write(tmp_path / name, name)
    before, prefix = tree(tmp_path), Prefix(tmp_path, "x86_64")
    try:
        deploy_everything(prefix)
    except FxstackError as error:  # refusing to share the folder protects it too
        assert ".fxstack" in str(error)
    cleanup.remove(prefix, check=False)
    assert tree(tmp_path) == before


def test_removal_keeps_what_the_user_added_later(prefix: Prefix) -> None:
    deploy_everything(prefix)
    added = {
        write(prefix.modules_link.with_name("gcc")),
        write(prefix.data / "mine/a"),
        write(prefix.root / "a"),
    }
    (prefix.releases / "a/link").symlink_to(prefix.data / "mine")
    cleanup.remove(prefix, check=False)
    assert {path for path in prefix.root.rglob("*") if not path.is_dir()} == added


def test_what_architectures_share_goes_with_the_last(tmp_path: Path) -> None:
    arm, x86 = Prefix(tmp_path / "fx", "aarch64"), Prefix(tmp_path / "fx", "x86_64")
    deploy_everything(arm)
    deploy(x86, "c")
    assert (history.current(arm), history.current(x86)) == ("b", "c")
    cleanup.remove(arm, check=False)
    assert sorted(os.listdir(arm.root)) == [".fxstack", "modulefiles", "share", "x86_64"]
    assert (x86.current / "bin/python").exists()
    assert cleanup.remove(arm, check=False) == []
    cleanup.remove(x86, check=False)
    assert os.listdir(tmp_path) == []


def test_a_removed_architecture_starts_afresh(tmp_path: Path) -> None:
    arm, x86 = Prefix(tmp_path, "aarch64"), Prefix(tmp_path, "x86_64")
    deploy(arm, "a")
    deploy(x86, "b")
    cleanup.remove(arm, check=False)
    fake_release(arm, "a")
    releases.reject(arm, "a")
    assert releases.status(arm)["releases"] == []


def test_a_modulefile_or_link_of_the_sites_is_left_alone(prefix: Prefix, tmp_path: Path) -> None:
    folder = str(write(tmp_path / "modules/fxstack", "theirs").parent)
    write(prefix.modules_link, "theirs")
    with pytest.raises(FxstackError, match="fxstack did not write it"):
        write_modules(prefix)
    with pytest.raises(FxstackError, match="is not this prefix's"):
        modulefile.link(prefix, folder, check=False)
    assert modulefile.unlink(prefix, folder, check=False) == []
    assert prefix.modules_link.read_text() == Path(folder, "fxstack").read_text() == "theirs"


def test_the_modulefile_link_comes_and_goes(prefix: Prefix, tmp_path: Path) -> None:
    folder = tmp_path / "modules"
    linked = [bool(modulefile.link(prefix, str(folder), check)) for check in (True, False, False)]
    assert (linked, tree(folder)) == ([True, True, False], {"fxstack": str(prefix.modules_link)})
    modulefile.unlink(prefix, str(folder), check=False)
    assert tree(folder) == {}

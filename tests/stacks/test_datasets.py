"""Data sets from a local folder, an OS package or the publisher, and onto a node."""

from __future__ import annotations

import contextlib
import dataclasses
import gzip
import re
import struct
import tarfile
from pathlib import Path
from unittest.mock import Mock

import pytest

from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.prefix import Prefix
from fxstack._deploy.actions import dataset as action
from fxstack._fetch.download import Downloader
from fxstack._node.release import data
from fxstack._runtime import samples
from fxstack._runtime.samples import idx
from fxstack._runtime.samples.catalog import SAMPLES
from fxstack._stacks import dataset_catalog, datasets
from fxstack._stacks.datasets import Dataset
from tests.support import artifact_of, output, script, stock, tool, write
from tests.support.plays import SPECS
from tests.support.web import Server

FILES = {"images": b"pixels" * 500, "labels": b"classes"}


@pytest.fixture
def dataset(server: Server, tmp_path: Path) -> Dataset:
    files = [artifact_of(name, content) for name, content in FILES.items()]
    packaged = str(tmp_path / "packaged").lstrip("/")
    return Dataset("toy", files, "dataset-toy", packaged, server.url + "/{file}.gz")


@pytest.fixture
def archived(dataset: Dataset, server: Server, tmp_path: Path) -> Dataset:
    """Its tar file is in tmp_path/pool, where a mirror would have it."""
    for name, content in {**FILES, "README": b"other"}.items():
        write(tmp_path / "toy-1" / name, content)
    path = write(tmp_path / "pool/toy_1.orig.tar.gz", b"")
    with tarfile.open(path, "w:gz") as tar:
        tar.add(tmp_path / "toy-1", "toy-1")
    archive, publisher = artifact_of(path.name, path.read_bytes()), server.url + "/toy-1.tar.gz"
    return dataclasses.replace(dataset, package_folder="toy-1", archive=archive, publisher=publisher)


def stored(dataset: Dataset, store: Store) -> dict[str, bytes]:
    return {file.file: store.path(file).read_bytes() for file in dataset.files if store.path(file).exists()}


def test_the_declared_data_set_is_a_sample_with_four_hashed_files() -> None:
    declared = dataset_catalog.declared()["fashion-mnist"]
    assert declared.name in samples.NAMES
    assert len({file.sha256 for file in declared.files if re.fullmatch("[0-9a-f]{64}", file.sha256)}) == 4


def test_the_role_and_the_samples_offer_the_declared_data_sets() -> None:
    variable = SPECS["fxstack_datasets"]
    assert (variable["choices"], variable["default"]) == (
        list(dataset_catalog.declared()),
        list(dataset_catalog.DEFAULT),
    )
    (parameter,) = [each for each in SAMPLES["mnist-allreduce"].parameters if each.name == "dataset"]
    assert parameter.kind.metavar.split("|") == [name for name in variable["choices"] if "mnist" in name]


@pytest.mark.parametrize(
    ("asked", "train", "installed"),
    [
        (["fashion-mnist"], True, ["fashion-mnist"]),
        (["mnist"], True, ["fashion-mnist", "mnist"]),
        (["mnist"], False, ["mnist"]),
        ([], False, []),
    ],
)
def test_a_site_gets_what_it_asks_for_and_what_deployment_trains_on(
    asked: list[str], train: bool, installed: list[str]
) -> None:
    context = Mock()
    action.install(context, asked, train, "")
    assert [call.kwargs["name"] for call in context.remote.call.call_args_list] == installed


@pytest.mark.parametrize(
    ("writes", "builds", "stops"), [(True, False, True), (False, True, True), (False, False, False)]
)
def test_a_bad_data_set_stops_the_writer_and_the_builder(
    store: Store, tmp_path: Path, writes: bool, builds: bool, stops: bool
) -> None:
    write(tmp_path / "data/train-images-idx3-ubyte", "other pixels")
    context = Mock(check=False, cache=store, downloader=Downloader(), is_builder=builds)
    context.remote.call.return_value, context.is_writer.return_value = False, writes
    with pytest.raises(FxstackError, match="Refused train-images") if stops else contextlib.nullcontext():
        assert not action.install(context, [], True, str(tmp_path / "data"))["changed"]


def test_apt_is_not_asked_for_a_data_set_without_a_package(
    dataset: Dataset, store: Store, server: Server, programs: Path, tmp_path: Path
) -> None:
    script(programs / "apt-get", f'touch "{tmp_path}/asked"')
    server.routes.update({f"/{name}.gz": gzip.compress(content) for name, content in FILES.items()})
    datasets.gather(dataclasses.replace(dataset, debian_package="", package_folder=""), store, Downloader())
    assert stored(dataset, store) == FILES
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize(
    ("pattern", "packed"),
    [("{}", False), ("{}.gz", True), ("toy/{}.gz", True), ("{}.gz", False), ("{}", True)],
    ids=["plain", "gz", "subfolder", "unpacked-by-a-browser", "gz-without-suffix"],
)
def test_a_local_folder_comes_first(
    dataset: Dataset, store: Store, server: Server, tmp_path: Path, pattern: str, packed: bool
) -> None:
    folder = tmp_path / "my data #1"
    for name, content in FILES.items():
        write(folder / pattern.format(name), gzip.compress(content) if packed else content)
    datasets.gather(dataset, store, Downloader(), str(folder))
    assert (stored(dataset, store), server.requests) == (FILES, [])


def test_a_wrong_local_file_is_an_error_not_a_miss(
    dataset: Dataset, store: Store, server: Server, tmp_path: Path
) -> None:
    write(tmp_path / "data/images", "other pixels")
    with pytest.raises(FxstackError, match="Refused images"):
        datasets.gather(dataset, store, Downloader(), str(tmp_path / "data"))
    assert (stored(dataset, store), server.requests) == ({}, [])


def test_a_damaged_local_archive_is_named_and_the_network_is_not_blamed(
    dataset: Dataset, store: Store, tmp_path: Path
) -> None:
    write(tmp_path / "data/images.gz", gzip.compress(FILES["images"])[:-12])
    with pytest.raises(FxstackError, match=r"images\.gz") as caught:
        datasets.gather(dataset, store, Downloader(), str(tmp_path / "data"))
    assert stored(dataset, store) == {}
    assert "fxstack_proxy" not in str(caught.value)


def test_an_installed_package_comes_before_the_publisher(
    dataset: Dataset, store: Store, server: Server, tmp_path: Path
) -> None:
    for name, content in FILES.items():
        write(tmp_path / f"packaged/{name}.gz", gzip.compress(content))
    datasets.gather(dataset, store, Downloader())
    assert (stored(dataset, store), server.requests) == (FILES, [])


def test_a_package_is_unpacked_without_being_installed(
    dataset: Dataset, store: Store, programs: Path, tmp_path: Path
) -> None:
    dataset = dataclasses.replace(dataset, package_folder="usr/share/fxstack-toy")
    control = "Package: dataset-toy\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: toy\n"
    write(tmp_path / "deb/DEBIAN/control", control).parent.chmod(0o755)
    for name, content in FILES.items():
        write(tmp_path / "deb" / dataset.package_folder / f"{name}.gz", gzip.compress(content))
    output(tool("dpkg-deb"), "--build", tmp_path / "deb", tmp_path / "toy.deb")
    script(programs / "apt-get", f'[ "$*" = "download dataset-toy" ] && cp "{tmp_path}/toy.deb" .')
    datasets.gather(dataset, store, Downloader())
    assert stored(dataset, store) == FILES


def test_the_publisher_supplies_only_what_is_still_missing(
    dataset: Dataset, store: Store, server: Server, tmp_path: Path
) -> None:
    write(tmp_path / "data/labels", FILES["labels"])
    server.routes["/images.gz"] = gzip.compress(FILES["images"])
    datasets.gather(dataset, store, Downloader(), str(tmp_path / "data"))
    assert stored(dataset, store) == FILES
    assert [path for path, _ in server.requests] == ["/images.gz"]


def test_a_publisher_may_serve_plain_files(dataset: Dataset, store: Store, server: Server) -> None:
    server.routes.update({f"/v1/{name}": content for name, content in FILES.items()})
    plain = dataclasses.replace(dataset, debian_package="", publisher=server.url + "/v1/{file}")
    datasets.gather(plain, store, Downloader())
    assert stored(dataset, store) == FILES


def test_an_archive_is_taken_from_beside_its_package(
    archived: Dataset, store: Store, server: Server, programs: Path, tmp_path: Path
) -> None:
    tool("dpkg-deb")
    script(
        programs / "apt-get", f"echo \"'copy:{tmp_path}/pool/toy_1-6_all.deb' toy_1-6_all.deb 9 MD5Sum:0\""
    )
    datasets.gather(archived, store, Downloader())
    assert (stored(archived, store), server.requests) == (FILES, [])


def test_without_the_package_the_publisher_gives_the_archive_and_no_other(
    archived: Dataset, store: Store, server: Server, programs: Path, tmp_path: Path
) -> None:
    script(programs / "apt-get", "exit 100")
    server.routes["/toy-1.tar.gz"] = b"a newer release"
    with pytest.raises(FxstackError, match=r"(?s)Refused toy_1.*Put images, labels .* from http.*toy-1.tar"):
        datasets.gather(archived, store, Downloader())
    server.routes["/toy-1.tar.gz"] = (tmp_path / "pool/toy_1.orig.tar.gz").read_bytes()
    datasets.gather(archived, store, Downloader())
    assert stored(archived, store) == FILES


def test_with_no_source_each_is_accounted_for(dataset: Dataset, store: Store, tmp_path: Path) -> None:
    account = r"(?s)No source has toy.*typo does not hold.*apt.*404.*Put images, labels.*fxstack_data_source"
    with pytest.raises(FxstackError, match=account):
        datasets.gather(dataset, store, Downloader(), str(tmp_path / "typo"))


def test_apt_without_lists_is_told_to_update(dataset: Dataset, store: Store, programs: Path) -> None:
    script(programs / "apt-get", "echo 'E: Unable to locate package' >&2; exit 100")
    script(programs / "dpkg-deb", "exit 1")
    with pytest.raises(FxstackError, match=r"Unable to locate package\n.*run apt-get update"):
        datasets.gather(dataset, store, Downloader())


def test_a_node_installs_data_once_and_restores_a_deleted_file(prefix: Prefix) -> None:
    prefix.create()
    files = [stock(prefix.store, name, content).record() for name, content in FILES.items()]
    assert [data.install(prefix, "toy", files) for _ in range(2)] == [True, False]
    (prefix.data / "toy/labels").unlink()
    assert data.install(prefix, "toy", files)
    assert {path.name: path.read_bytes() for path in (prefix.data / "toy").iterdir()} == FILES


def test_an_idx_file_is_read_only_if_it_is_the_declared_one(tmp_path: Path) -> None:
    content = b"\0\0\x08\x02" + struct.pack(">II", 2, 3) + b"abcdef"
    artifact = artifact_of("images", content)
    with pytest.raises(BadInputError, match="Cannot read"):
        idx.read(tmp_path, artifact)
    write(tmp_path / "images", content)
    assert idx.read(tmp_path, artifact) == ((2, 3), b"abcdef")
    write(tmp_path / "images", content[:-1])
    with pytest.raises(BadInputError, match="wrong checksum"):
        idx.read(tmp_path, artifact)


def test_an_idx_file_may_be_gzipped(tmp_path: Path) -> None:
    content = b"\0\0\x08\x01" + struct.pack(">I", 3) + b"abc"
    write(tmp_path / "labels.gz", gzip.compress(content))
    assert idx.read(tmp_path, artifact_of("labels", content)) == ((3,), b"abc")
    write(tmp_path / "labels.gz", gzip.compress(content)[:-9])
    with pytest.raises(BadInputError, match=r"labels\.gz has the wrong checksum"):
        idx.read(tmp_path, artifact_of("labels", content))

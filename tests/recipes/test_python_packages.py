import configparser
import shlex
import subprocess
import sys

import pytest

from fxstack._core.errors import FxstackError
from fxstack._node.spack import spack_release
from spack_repo.fxstack import CLONE
from spack_repo.fxstack.logic import sample_sdists, samples, scipy, sdists, stacks

SSL2 = [f"/opt/100%/lib64/lib{name}" for name in ("fjlapackexsve.so", "ssl2mtsve.a", "fj90i.so")]
LAUNCHER = (CLONE / "spack_repo/fxstack/packages/fx_samples/launcher.py").read_text()


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


@pytest.mark.parametrize("arch", stacks.ARCHITECTURES)
def test_each_sdist_has_a_recipe_and_no_wheel_has(arch):
    entries = stacks.named("tf2.2").locked(arch)
    recipes = {folder.name.replace("_", "-") for folder in CLONE.glob("spack_repo/fxstack/packages/*")}
    assert {sdists.recipe(entry) for entry in entries if entry["use"] == "source"} <= recipes
    assert {sdists.recipe(entry) for entry in entries if entry["use"] != "source"} == {""}


def test_an_sdist_that_a_site_adds_is_built_with_the_small_ones():
    assert sdists.recipe({"name": "regex", "use": "source"}) == "fx-sdists"


def test_scipy_is_given_ssl2_with_its_runtimes_and_archives():
    settings = configparser.ConfigParser()
    settings.read_string(scipy.site_cfg(SSL2, SSL2))
    for section in ("blas", "lapack"):
        assert settings[section]["libraries"] == "fjlapackexsve, fj90i"
        assert settings[section]["library_dirs"] == "/opt/100%/lib64"
        assert shlex.split(settings[section]["extra_link_args"]) == [SSL2[1]]


@pytest.mark.parametrize("file", ["libopenblas.so", "libopenblas.so.0", "libopenblas.a"])
def test_a_library_is_named_as_the_linker_wants_it(file):
    assert scipy.library_names([f"/usr/lib/{file}"]) == ["openblas"]


@pytest.mark.parametrize(("major", "flags"), [(8, "-g"), (9, "-g"), (10, "-fallow-argument-mismatch -g")])
def test_only_a_gfortran_that_knows_the_lenient_option_gets_it(major, flags):
    assert scipy.environment(major, 1, {"FC": "gfortran", "FFLAGS": "-g"})["FFLAGS"] == flags


@pytest.mark.parametrize(("found", "said"), [("fjlapackexsve fj90i blas", "link blas, "), ("", "no BLAS")])
def test_scipy_is_not_built_on_another_blas_than_the_specs(found, said):
    scipy.check_probe("FOUND:\nlibraries: fjlapackexsve fj90i fjlapackexsve fj90i\n", SSL2)
    with pytest.raises(FxstackError, match=said):
        scipy.check_probe(f"FOUND:\nlibraries: {found}\n", SSL2)


def test_an_sdists_own_settings_are_kept(tmp_path):
    (tmp_path / "setup.cfg").write_text("[build_ext]\ndebug = 5%\n")
    sample_sdists.configure("pillow", tmp_path)
    assert {"debug = 5%", "disable_tiff = 1"} <= set((tmp_path / "setup.cfg").read_text().splitlines())


def test_matplotlib_does_not_download_freetype(tmp_path):
    sample_sdists.configure("matplotlib", tmp_path)
    assert "[libs]\nsystem_freetype = True\n" in (tmp_path / "setup.cfg").read_text()


def test_each_sample_has_a_source():
    assert all(stacks.named("tf2.2").source(name)["version"] for name in samples.SAMPLES)


def test_a_source_without_the_samples_program_is_refused_before_anything_is_copied(tmp_path):
    write(tmp_path / "source", {"LICENSE": "", "official/__init__.py": ""})
    with pytest.raises(FxstackError, match=r"no official/r1/resnet/imagenet_main.py. Correct sources/resnet"):
        samples.install("resnet", tmp_path / "source", tmp_path / "prefix", sys.executable, LAUNCHER)
    assert not (tmp_path / "prefix").exists()


def test_a_source_without_protos_is_refused(tmp_path):
    with pytest.raises(FxstackError, match="no protos"):
        samples.protoc_arguments(tmp_path)


def test_a_release_runs_a_sample_that_imports_lvis_with_no_opencv(tmp_path):
    program = "import importlib.util, lvis, nets, sys\nprint(importlib.util.find_spec('cv2'), sys.argv[1:])"
    files = dict.fromkeys(samples.SAMPLES["mask-rcnn"].commands.values(), program)
    write(tmp_path / "source", {**files, "LICENSE": "", "official/a.py": "", "research/slim/nets.py": ""})
    write(tmp_path, {"packages/lvis.py": "import cv2"})
    samples.install("mask-rcnn", tmp_path / "source", tmp_path / "prefix", "/absent/python3", LAUNCHER)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(sys.executable)
    spack_release._expose(tmp_path / "prefix/bin/fxstack-mask-rcnn", tmp_path / "bin")
    command = [tmp_path / "bin/fxstack-mask-rcnn", "a b"]
    output = subprocess.check_output(command, env={"PYTHONPATH": str(tmp_path / "packages")}, text=True)
    assert output == "None ['a b']\n"

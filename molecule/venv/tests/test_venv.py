import json
from pathlib import Path

RELEASE = "'/opt/fx stack'/*/releases/*"
STACK = Path(__file__).parents[3] / "stacks/tf2.20"


def manifest(host):
    return json.loads(host.check_output(f"cat {RELEASE}/manifest.json"))


def locked(host, *uses):
    lock = json.loads((STACK / f"lock.{host.check_output('uname -m')}.json").read_text())
    return {(p["name"], p["version"]) for p in lock["packages"] if p["use"] in uses}


def installed(host, folder):
    names = host.check_output(f"find {RELEASE}/{folder} -maxdepth 2 -name '*.dist-info' -printf '%f '").split()
    pairs = [name.removesuffix(".dist-info").split("-") for name in names]
    return {(name.lower().replace("_", "-"), version) for name, version in pairs}


def test_the_samples_packages_stand_apart(host):
    assert installed(host, "share/samples") == locked(host, "sample")


def test_each_node_has_exactly_the_lock(host):
    assert installed(host, "lib/*/site-packages") == locked(host, "run", "source")
    assert host.run(f"{RELEASE}/bin/python -m pip check").succeeded


def test_a_node_without_a_compiler_has_the_same_build(node):
    assert not node("cn2").file("/opt/rh").exists
    assert manifest(node("cn2"))["packages"] == manifest(node("cn1"))["packages"]


def test_the_manifest_records_the_mpi(node):
    mpi = manifest(node("cn2"))["mpi"]
    assert (mpi["kind"], mpi["root"]) == ("openmpi", "/usr/lib64/openmpi")
    assert mpi["version"] in node("cn2").check_output("/usr/lib64/openmpi/bin/mpirun --version")


def test_the_extension_looks_for_libraries_only_in_the_mpi(node):
    readelf = "/opt/rh/gcc-toolset-12/root/usr/bin/readelf"
    elf = node("cn1").check_output(f"{readelf} -Wdl {RELEASE}/lib/*/site-packages/horovod/tensorflow/mpi_lib*.so")
    assert [line.split()[-1] for line in elf.splitlines() if "PATH)" in line] == ["[/usr/lib64/openmpi/lib]"]
    assert {line.split()[-1] for line in elf.splitlines() if " LOAD " in line} == {"0x10000"}  # 64 KiB pages


def test_nothing_is_active_yet_and_no_scratch_is_left(host):
    left = "find '/opt/fx stack' /var/tmp -maxdepth 2 -name current -o -name 'fxstack-*' -o -name 'incoming-*'"
    assert host.check_output(left) == ""


def test_a_download_with_the_wrong_hash_is_refused_by_name(controller, node):
    stack = Path(controller.stack("altered"))
    for lock in stack.glob("lock.*.json"):
        record = json.loads(lock.read_text())
        six = next(package for package in record["packages"] if package["name"] == "six")
        six["sha256"] = "0" * 64
        lock.write_text(json.dumps(record))
    outcome = controller.converge(fxstack_stack=str(stack))
    assert outcome.status != 0
    assert f"Refused {six['file']}" in outcome.text
    assert "altered" not in node("cn1").check_output("ls '/opt/fx stack'/*/releases")

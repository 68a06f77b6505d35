import gzip

import yaml
from fxlab.controller import REPOSITORY

DATA = "/shared/alice/share/fxstack/data/fashion-mnist"
FILES = yaml.safe_load((REPOSITORY / "src/fxstack/_stacks/datasets.yml").read_text())["fashion-mnist"][
    "files"
]


def test_another_user_reads_the_declared_files_despite_the_umask(node):
    assert node("cn1", user="alice").check_output("umask") == "0077"
    sums = node("cn1", user="bob").check_output(f"cd {DATA} && sha256sum *").split()
    assert dict(zip(sums[1::2], sums[::2])) == FILES


def test_mnist_is_not_installed_unless_asked_for(host):
    assert host.file(DATA.rpartition("/")[0]).listdir() == ["fashion-mnist"]


def test_a_deleted_file_comes_back(controller, host):
    host.check_output(f"rm {DATA}/t10k-labels-idx1-ubyte")
    assert controller.converge().require_success().changed == 1
    assert host.file(f"{DATA}/t10k-labels-idx1-ubyte").size == 10008


def test_a_local_folder_with_other_content_is_refused_by_name(controller, host, tmp_path):
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(b"other labels"))
    outcome = controller.converge(
        fxstack_prefix="/shared/other",
        fxstack_data_source=str(tmp_path),
        fxstack_cache_dir=str(tmp_path / "c"),
    )
    assert outcome.status != 0
    assert "Refused train-labels-idx1-ubyte" in outcome.text
    assert not host.file("/shared/other/share").exists


def test_files_shipped_through_sudo_end_up_roots(controller, host):
    host.check_output("dnf -qy install sudo && echo 'alice ALL=(ALL) NOPASSWD: ALL' >> /etc/sudoers")
    controller.converge("--become", fxstack_prefix="/opt/fxstack").require_success()
    assert host.file("/opt/fxstack/share/fxstack/data/fashion-mnist/t10k-labels-idx1-ubyte").mode == 0o644
    assert host.check_output("find /opt/fxstack ! -user root") == ""

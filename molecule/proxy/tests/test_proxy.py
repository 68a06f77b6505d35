import hashlib
import os
import subprocess

import pytest
import uv

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import FxstackError
from fxstack._core.proxy import Proxy
from fxstack._fetch.download import Downloader

FOLDER = "/shared/fxstack/.fxstack/proxy"
SITE = "https://127.0.0.1:8443"
PASSWORD = "planted.s3cret"
TOOLS = {
    "curl": f"curl --fail --silent {SITE}/hello",
    "git": f"git ls-remote --exit-code {SITE}/code.git",
    "pip": f"/root/venv/bin/pip download --retries 0 --no-cache-dir -d /root/pip -i {SITE}/simple demo",
    "uv": f"/root/uv pip install --no-cache -p /root/venv --target /root/by-uv -i {SITE}/simple demo",
}


def ssh_config(controller):
    return ["-F", str(controller.lab.state / "ssh_config")]


@pytest.fixture(scope="module", autouse=True)
def python_tools(controller, node):
    subprocess.run(["scp", "-q", *ssh_config(controller), uv.find_uv_bin(), "cn1:/root/uv"], check=True)
    node("cn1").check_output("python3.11 -m venv /root/venv")


@pytest.fixture
def tunnels(node):
    """How many connections to the site the proxy has carried in this test."""

    def count():
        return node("cn1").check_output("cat /srv/private/*proxy.log").count("Established connection")

    before = count()
    return lambda: count() - before


def setting(**changes):
    ca_file = os.environ["MOLECULE_EPHEMERAL_DIRECTORY"] + "/ca.pem"
    proxy = {"url": "http://127.0.0.1:3128", "user": "svc-hpc", "password": PASSWORD, "ca_file": ca_file}
    return {**proxy, "no_proxy": ["direct.invalid"], **changes}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_gets_the_proxy_its_password_and_the_ca(host, tunnels, tool):
    assert host.run(TOOLS[tool]).failed
    assert tunnels() == 0
    host.check_output(f"{FOLDER}/with-proxy {TOOLS[tool]}")
    assert tunnels() > 0


def test_dnf_gets_them_too_and_the_password_is_in_no_log(controller, host, tunnels):
    if not host.file("/srv/site/repo").exists:
        pytest.skip("needs the stand-in's local repository")
    outcome = controller.play(
        "molecule/os_packages/converge.yml", "-vvv", fxstack_dnf_repositories=[f"{SITE}/repo"]
    )
    outcome.require_success()
    assert host.exists("lsof")
    assert tunnels() > 0
    assert PASSWORD not in outcome.output
    assert host.run(f"(journalctl; cat /var/log/dnf*) | grep -c {PASSWORD}").stdout == "0\n"


def test_the_controllers_downloads_get_them(controller, tunnels):
    port = controller.lab.port("login")  # free, as this scenario has no login node
    forward = ["ssh", *ssh_config(controller), "-S", "none", "-L", f"127.0.0.1:{port}:127.0.0.1:3128", "cn1"]
    hello, store = (
        Artifact("hello", hashlib.sha256(b"hello\n").hexdigest()),
        Store(controller.scratch / "store"),
    )
    with subprocess.Popen([*forward, "echo up; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ssh:
        assert ssh.stdout.readline() == b"up\n"
        wrong = Proxy.from_setting(setting(url=f"http://127.0.0.1:{port}", password="wrong"))
        with pytest.raises(FxstackError, match="Check the user and password"):
            Downloader(wrong).fetch(hello, f"{SITE}/hello", store)
        with pytest.raises(FxstackError, match="write http://"):
            misnamed = Proxy.from_setting(setting(url=f"https://127.0.0.1:{port}"))
            Downloader(misnamed).fetch(hello, f"{SITE}/hello", store)
        Downloader(wrong._replace(password=PASSWORD)).fetch(hello, f"{SITE}/hello", store)
    assert store.has(hello)
    assert tunnels() == 1


def test_users_and_their_jobs_see_none_of_it(host, node):
    bob = node("cn1", user="bob")
    assert "proxy" not in bob.check_output("bash -lc env").lower()
    assert bob.run(f"grep -rls {PASSWORD} /shared /etc /run /tmp /var/tmp").stdout == ""
    assert PASSWORD in host.file(f"{FOLDER}/environment").content_string


def test_if_asked_the_nodes_dnf_and_pip_keep_the_proxy_but_users_get_no_password(
    controller, host, node, tunnels
):
    if not host.file("/srv/site/repo").exists:
        pytest.skip("needs the stand-in's local repository")
    bob, state = node("cn1", user="bob"), "stat -c %a /etc/dnf/dnf.conf; cat /etc/dnf/dnf.conf; ls /etc/dnf"
    bob.check_output("python3.11 -m venv venv")
    pip = f"venv/bin/pip download --retries 0 --no-cache-dir -d pip -i {SITE}/simple demo"
    dnf = f"dnf --refresh --repofrompath site,{SITE}/repo --repo site makecache"
    before = host.check_output(state)

    outcome = controller.converge("-vvv", "--diff", fxstack_proxy_clients=["dnf", "pip"]).require_success()
    assert PASSWORD not in outcome.output
    for command in (dnf, pip):
        count = tunnels()
        host.check_output(command)
        assert tunnels() > count
    assert bob.run(f"grep -rls {PASSWORD} /shared /etc /root /run /tmp /var").stdout == ""
    bob.check_output(pip)  # he has the CA, and the lab lets him go around the proxy
    bob.check_output("dnf list --installed rpm")

    with_no_login = setting(url="http://127.0.0.1:3129", user="", password="")
    controller.converge(fxstack_proxy=with_no_login, fxstack_proxy_clients=["pip"]).require_success()
    count = tunnels()
    bob.check_output(pip)
    assert tunnels() > count

    controller.converge().require_success()
    assert host.check_output(state) == before
    assert host.run(pip).failed
    assert bob.run(pip).failed


def test_no_proxy_names_are_reached_directly(controller, host, tunnels):
    outcome = controller.converge("-vvv", fxstack_proxy=setting(no_proxy=["127.0.0.1"])).require_success()
    assert PASSWORD not in outcome.output
    assert host.check_output(f"{FOLDER}/with-proxy {TOOLS['curl']}") == "hello"
    assert tunnels() == 0


def test_dropping_the_setting_deletes_the_password(controller, host):
    assert controller.converge(fxstack_proxy={}).require_success().changed == 1
    assert not host.file(FOLDER).exists

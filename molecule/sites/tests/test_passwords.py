"""Passwords for sudo, a proxy, an index and a repository are used, and then found nowhere."""

import base64
import contextlib
import mmap
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from fxlab import index, ssh
from fxlab.engine import find_engine

LOGINS = {"proxy": "me:proxy4Juniper", "index": "me:index4Larch", "rpms": "me:rpms4Maple"}
SECRETS = [
    b"sudo4Hemlock",
    *(login[3:].encode() for login in LOGINS.values()),
    *(base64.b64encode(login.encode()) for login in LOGINS.values()),
]
SERVER = (Path(__file__).parents[1] / "files/serve.py").read_text()


def found_in(content):
    return [secret for secret in SECRETS if content.find(secret) >= 0]


@contextlib.contextmanager
def running(*command, stdin=""):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdin.write(stdin)
            process.stdin.close()
            yield process.stdout
        finally:
            process.kill()


@pytest.fixture(scope="module")
def site(controller, node):
    """The variables of a site whose servers all want a login. Each is on its host's loopback."""
    tinyproxy = shutil.which("tinyproxy") or pytest.skip("needs tinyproxy")
    scratch, lab = controller.scratch, controller.lab
    index.write(scratch / "index")
    find_engine(lab)("cp", f"{lab.container('cn1')}:/srv/repo", scratch / "dvd")
    node("cn1").run("tee /srv/serve.py >/dev/null <<'END'\n" + SERVER.replace("%", "%%") + "END")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    login = LOGINS["proxy"].replace(":", " ")
    (scratch / "proxy.conf").write_text(f"Port {port}\nListen 127.0.0.1\nMaxClients 20\nBasicAuth {login}\n")
    on_node = ("ssh", "-F", ssh.config_path(lab), "cn1", "/usr/libexec/platform-python /srv/serve.py")
    with contextlib.ExitStack() as stack:

        def serve(kind, folder, host="127.0.0.1", command=(sys.executable, "-c", SERVER)):
            printed = stack.enter_context(running(*command, stdin=f"{folder} {LOGINS[kind]}"))
            return f"http://{LOGINS[kind]}@{host}:{printed.readline().strip()}"

        stack.enter_context(running(tinyproxy, "-d", "-c", scratch / "proxy.conf"))
        yield {
            "fxstack_proxy": {"url": f"http://{LOGINS['proxy']}@127.0.0.1:{port}", "no_proxy": ["localhost"]},
            "fxstack_index_url": serve("index", scratch / "index"),
            "fxstack_dnf_repositories": [serve("rpms", "/srv/repo", "localhost", on_node)],
            "fxstack_bundle_rpm_repositories": [serve("rpms", scratch / "dvd")],
        }


@pytest.fixture
def play(controller, site):
    """Runs a playbook at -vvv, and watches the processes of the controller and the nodes meanwhile."""

    def run(playbook, *options, **variables):
        seen, done = set(), threading.Event()

        def watch():
            while not done.wait(0.02):
                for file in Path("/proc").glob("[0-9]*/cmdline"):
                    with contextlib.suppress(OSError):
                        seen.add(file.read_bytes())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            outcome = controller.play(playbook, "-vvv", *options, **{**site, **variables})
        finally:
            done.set()
            watcher.join()
        assert any(b"ansible-playbook" in line for line in seen)
        assert [line for line in seen if found_in(line)] == []
        assert [line for line in outcome.output.splitlines() if found_in(line.encode())] == []
        return outcome

    return run


def test_a_deployment_leaves_them_only_in_its_private_proxy_folder(play, controller, node, prefix):
    six = index.locked().named("six")
    shutil.rmtree(Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"], "the cache/artifacts", six.sha256))
    node("cn1").check_output("rpm -e lsof")
    stack = controller.variant("secret")
    assert "Active: secret-" in play("site.yml", fxstack_stack=stack).require_success().text
    assert node("cn1").exists("lsof")
    places = f"/etc /home /root /run /tmp /var/cache /var/lib/dnf /var/log /var/tmp {prefix}"
    words = " ".join(f"-e {secret.decode()}" for secret in SECRETS)
    holders = node("cn1").run(f"grep -rlF --devices=skip {words} {places}").stdout.splitlines()
    assert [Path(file).parts[-3:] for file in holders] == [(".fxstack", "proxy", "environment")]
    assert node("cn1").file(holders[0]).mode == 0o600


def test_errors_about_those_servers_do_not_quote_them(play, controller, node, site, tmp_path):
    stack = controller.variant("lost")
    wrong = {"fxstack_index_url": site["fxstack_index_url"] + "/wrong", "fxstack_cache_dir": str(tmp_path)}
    assert "does not list" in play("playbooks/deploy.yml", fxstack_stack=stack, **wrong).text
    node("cn1").check_output("rpm -e lsof")
    repositories = [site["fxstack_dnf_repositories"][0] + "/wrong"]
    assert "does not answer" in play("playbooks/preflight.yml", fxstack_dnf_repositories=repositories).text


def test_no_bundle_holds_them(play, tmp_path):
    bundle = tmp_path / "bundle.tar"
    what = {"fxstack_bundle_arch": os.uname().machine, "fxstack_bundle_only": ["python", "rpms"]}
    play("playbooks/bundle.yml", fxstack_bundle=str(bundle), **what).require_success()
    with bundle.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as content:
        assert found_in(content) == []
    bundle.unlink()


def test_no_report_holds_them(play, tmp_path):
    what = {"samples": ["mnist-allreduce"], "size": "small", "layouts": ["1x1"], "record": "missing"}
    what.update(reports=str(tmp_path), baseline=str(tmp_path / "baseline.yml"))
    variables = {f"fxstack_accept_{name}": value for name, value in what.items()}
    play("playbooks/accept.yml", "--limit=cn1", **variables).require_success()  # no peer to be slower than
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert {".html", ".json", ".xml", ".yml"} <= {file.suffix for file in files}
    assert [file for file in files if found_in(file.read_bytes())] == []

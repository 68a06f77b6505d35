"""The tests build on each other, and the last removes the mirror."""

URL = "http://login:8008/tf2.20-x86_64"
GET = (
    "/usr/libexec/platform-python -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())' "
)


def test_only_our_nginx_runs_and_its_port_is_open_for_good(node):
    login = node("login")
    assert login.check_output("systemctl is-enabled fxstack-mirror") == "enabled"
    assert login.run("systemctl is-active nginx").failed
    for scope in ("", "--permanent"):
        assert login.check_output(f"firewall-cmd {scope} --list-ports") == "8008/tcp"


def test_dnf_installs_signed_packages_from_it(node):
    output = node("cn1").check_output("dnf -y --repo fxstack-mirror install python3.11 2>&1")
    assert f"From       : {URL}/rpms/keys/" in output
    assert node("cn1").exists("python3.11")


def test_the_sites_own_files_are_as_they_were(host):
    assert host.run("sha256sum --check /root/site.sha256").succeeded


def test_a_user_installs_with_pip_from_it(node):
    wheel = node("login").check_output("cd /srv/fxstack/www/*/controller/wheels && ls pip-*")
    save = f"import urllib.request as r; r.urlretrieve('{URL}/controller/wheels/{wheel}', 'pip.whl')"
    alice = node("cn1", user="alice")
    alice.check_output("python3.11 -c %s && python3.11 -m venv --without-pip mine", save)
    alice.check_output(
        "PIP_CONFIG_FILE=/opt/fxstack/x86_64/mirror/pip.conf mine/bin/python pip.whl/pip install PyYAML"
    )
    assert alice.check_output("mine/bin/python -c 'import yaml; print(yaml.safe_load(\"[1]\"))'") == "[1]"


def test_a_closed_port_is_named(controller, node):
    node("login").check_output("firewall-cmd --remove-port=8008/tcp")
    outcome = controller.converge("--limit=cn1", fxstack_mirror_url="http://login:8008")
    assert outcome.status == 2
    assert f"cn1 cannot use the mirror {URL}" in outcome.text


def test_a_delta_takes_the_place_of_its_base(controller, node, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a b.txt").write_text("carried in")
    base, delta = controller.lab.state / "bundle.tar", controller.lab.state / "delta.tar"
    more = {"fxstack_bundle_only": ["rpms", "controller", "data"], "fxstack_bundle_since": str(base)}
    more.update(fxstack_bundle=str(delta), fxstack_bundle_data_folders=[str(tmp_path / "notes")])
    controller.play("playbooks/bundle.yml", **more).require_success()
    controller.converge(fxstack_bundle=str(delta)).require_success()
    assert "carried in" in node("cn1").check_output(GET + URL + "/data/notes/a%20b.txt")
    assert (
        len(node("login").check_output("cd /srv/fxstack/www/.bundles && ls -d .[a-z]* */* || :").split()) == 1
    )


def test_the_sites_own_data_goes_to_no_other_address(controller, node):
    def status(path):
        code = (
            "import http.client as h;"
            "c = h.HTTPConnection('127.0.0.1', 8008, source_address=('127.0.0.2', 0));"
            f"c.request('GET', '/tf2.20-x86_64/{path}'); print(c.getresponse().status)"
        )
        return node("login").check_output("/usr/libexec/platform-python -c %s", code)

    assert [status(path) for path in ("data/notes/a%20b.txt", "manifest.json", "bundle-id")] == [
        "403",
        "403",
        "200",
    ]
    delta = str(controller.lab.state / "delta.tar")
    assert controller.converge("--limit=login", fxstack_bundle=delta).require_success().changed == 0
    assert "carried in" in node("cn1").check_output(GET + URL + "/data/notes/a%20b.txt")


def test_a_shared_folder_needs_no_root_and_no_server(controller, node):
    own = {"ansible_user": "alice", "fxstack_prefix": "~/my stack", "fxstack_mirror_dir": "/shared/a mirror"}
    controller.converge("--limit=login", **own, fxstack_mirror="folder").require_success()
    controller.converge(
        "--limit=cn1", **own, fxstack_mirror_url="file:///shared/a%20mirror"
    ).require_success()
    install = (
        "PIP_CONFIG_FILE=~/'my stack/x86_64/mirror/pip.conf' mine/bin/python pip.whl/pip install packaging"
    )
    assert "Processing /shared/a mirror/" in node("cn1", user="alice").check_output(install)


def test_remove_takes_it_all_away_without_the_bundle(controller, node):
    for file in controller.lab.state.glob("*.tar"):
        file.unlink()
    controller.play("playbooks/remove.yml").require_success()
    assert node("cn1").run(GET + URL + "/bundle-id").failed
    for name in ("login", "cn1"):
        assert node(name).check_output("find /etc /srv /opt -name '*fxstack*'") == ""

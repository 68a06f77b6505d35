"""An untidy site gets the same release as a tidy one, and its users can work with it."""

import json

import pytest


@pytest.fixture
def use(prefix):
    return f"source {prefix}/`uname -m`/current/bin/activate.csh && "


def test_the_site_is_as_untidy_as_intended(typed, node):
    assert typed("bob", "cn1", "umask; locale charmap; echo $shell").split() == [
        "77",
        "EUC-JP",
        "/usr/bin/tcsh",
    ]
    assert typed("bob", "cn2", "locale charmap") == "ANSI_X3.4-1968"
    assert node("cn1").run("cp /bin/true /tmp/ && /tmp/true").rc == 126
    assert "Permission denied" in node("cn2").run("touch ~alice/file").stderr
    assert "leaked" in typed("bob", "cn1", "/usr/libexec/platform-python -c 'import six' |& cat", status=1)


def test_it_built_here_and_trained_across_the_nodes(node, prefix):
    assert node("cn1").check_output(f"ls {prefix}/.fxstack/logs/horovod-*")
    history = json.loads(node("cn1").check_output(f"cat {prefix}/.fxstack/history-*.json"))
    assert history["training"]["result"]["hosts"] == ["cn1", "cn2"]


def test_all_can_read_the_release_and_nothing_leaked(host, prefix):
    closed = (
        r"find /shared/deep* -name .fxstack -prune -o ! -type l \( ! -perm -004 -o ! -user root \) -print"
    )
    assert host.check_output(closed) == ""
    assert not host.file("/srv/leaked").exists
    assert host.run(f"grep -rlI /srv/leak {prefix}/*/current/bin {prefix}/*/current/pyvenv.cfg").rc == 1


@pytest.mark.parametrize("options", ["", "--stage"])
def test_a_users_script_gets_the_releases_packages_and_her_own_words(typed, use, options):
    script = "import numpy, os, sys; print(numpy.__name__, os.fsencode(sys.argv[1]).hex())"
    word = r"""`printf '\306\374\313\334'`"""
    run = f"fxstack run {options} --hosts cn1,cn2 -- python -c '{script}' {word}"
    assert typed("alice", "cn1", f"{use} unsetenv PYTHONPATH && {run}").count("numpy c6fccbdc") == 2


def test_doctor_finds_the_release_whole_and_names_what_hides_it(typed, use):
    report = json.loads(typed("alice", "cn1", use + "fxstack doctor --json"))
    assert report["ok"]
    found = {finding["id"]: finding["finding"] for finding in report["findings"]}
    assert "/srv/leak hides the release's numpy, six" in found["pythonpath"]
    assert "/tmp is mounted noexec" in found["noexec"]


def test_status_sees_through_the_banners(typed, use):
    assert typed("alice", "cn1", use + "fxstack status --hosts cn1,cn2").endswith("No drift.")

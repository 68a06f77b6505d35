PYTHON = "'/opt/fx stack'/*/python/3.11.*/bin/python3.11"


def test_another_user_has_a_whole_python_on_the_node_that_did_not_build(node):
    assert not node("cn2").exists("make")
    show = "import bz2, ctypes, lzma, sqlite3, ssl, sys, zlib; print(sys.prefix)"
    assert node("cn2", user="bob").check_output(f"{PYTHON} -c %s", show).startswith("/opt/fx stack/")


def test_a_release_on_it_trains(controller, node):
    outcome = controller.play("site.yml", "--limit=cn1", fxstack_mpi="none", fxstack_install_packages=False)
    assert "The build needs patch" in outcome.text
    node("cn1").check_output("dnf -qy install patch")
    outcome = controller.play("site.yml", "--limit=cn1", fxstack_mpi="none", fxstack_install_packages=False)
    assert "Trained: 2 ranks" in outcome.require_success().text
    assert "/python/3.11." in node("cn1").check_output("readlink -f '/opt/fx stack'/*/current/bin/python")

"""A second user, bob, in a login shell."""

import pytest

PLATFORM = "'/shared/fx stack'/$(uname -m)"
SHOW = "printenv PATH LD_LIBRARY_PATH FXSTACK_RELEASE || true"


@pytest.fixture(params=["cn1", "cn2"], ids=["lmod", "environment-modules"])
def bob(node, request):
    return node(request.param, user="bob")


@pytest.fixture
def release(node):
    return node("cn1").check_output(f"readlink -f {PLATFORM}/current")


def test_the_installers_umask_was_private(host):
    assert host.check_output("umask") == "0077"


@pytest.mark.parametrize("shell", ["bash -lc %s", "echo %s | tcsh -l"])
def test_loading_gives_the_release_itself_and_its_mpi(bob, release, shell):
    lines = bob.check_output(shell, "module load fxstack\nwhich python\nwhich mpirun").splitlines()
    assert lines[-2:] == [f"{release}/bin/python", "/usr/lib64/openmpi/bin/mpirun"]


def test_tensorflow_and_horovod_load(node):
    script = "module load fxstack && fxstack run -- fxstack sample allreduce"
    assert "horovod: 0.28.1" in node("cn1", user="bob").check_output("bash -lc %s", script)


def test_unloading_undoes_it_even_after_current_has_moved(bob, node):
    move = f"while [ ! -e /shared/loaded ]; do sleep .1; done; mv {PLATFORM}/current /shared/moved"
    node("cn1").check_output(
        "rm -f /shared/loaded; setsid -f timeout 60 sh -c %s </dev/null >/dev/null 2>&1", move
    )
    wait = "touch /shared/loaded; while [ ! -L /shared/moved ]; do sleep .1; done"
    try:
        after = bob.check_output(
            "timeout 60 bash -lc %s", f"module load fxstack; {wait}; module unload fxstack; {SHOW}"
        )
        refused = bob.run("bash -lc 'module load fxstack; printenv FXSTACK_RELEASE'")
    finally:
        node("cn1").check_output(f"mv /shared/moved {PLATFORM}/current")
    assert after == bob.check_output("bash -lc %s", SHOW)
    assert refused.stdout == ""
    assert "no active release" in refused.stderr


@pytest.mark.parametrize(("shell", "script"), [("sh", "activate"), ("tcsh", "activate.csh")])
def test_the_activate_scripts_need_no_module_system(node, release, shell, script):
    source = f"{'.' if shell == 'sh' else 'source'} '{release}/bin/{script}'; which python"
    assert node("cn1", user="bob").check_output(f"{shell} -c %s", source) == f"{release}/bin/python"


def test_it_loads_though_the_sites_modulepath_has_only_its_own_folder(controller, node):
    """As under OpenHPC."""
    load = "bash -lc 'module load fxstack; printenv FXSTACK_RELEASE'"
    for name in ("cn1", "cn2"):
        node(name).check_output(
            "umask 022; echo export MODULEPATH=/opt/ohpc/pub/modulefiles >/etc/profile.d/z99-site.sh"
        )
        assert node(name, user="bob").run(load).stdout == ""
    assert [controller.converge().require_success().changed for _ in range(2)] == [2, 0]
    assert all("/releases/tf2.20-" in node(name, user="bob").check_output(load) for name in ("cn1", "cn2"))


def test_someone_elses_modulefile_is_not_replaced(controller, node):
    node("cn1").check_output("mkdir /opt/modules && echo theirs > /opt/modules/fxstack")
    outcome = controller.converge(fxstack_modulefile_link_dir="/opt/modules")
    assert "/opt/modules/fxstack exists and is not this prefix's" in outcome.text.replace("''", "'")
    assert node("cn1").check_output("cat /opt/modules/fxstack") == "theirs"


def test_a_sites_own_template_takes_the_place_of_ours(controller, bob):
    template = controller.scratch / "mine.j2"
    template.write_text("#%Module1.0\nsetenv SITE_PREFIX {{ '{' ~ prefix ~ '}' }}\n")
    controller.converge(fxstack_modulefile_template=str(template)).require_success()
    assert bob.check_output("bash -lc 'module load fxstack; printenv SITE_PREFIX'") == "/shared/fx stack"

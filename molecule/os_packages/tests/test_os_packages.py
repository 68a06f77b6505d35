EVERYWHERE = "numactl unzip tk tcsh tcl lsof python3 pciutils"
TO_BUILD = "make gcc cmake libffi-devel gcc-gfortran git patch openmpi-devel"


def test_the_vendors_list_is_installed_with_its_build_tools_on_the_build_host_only(node):
    assert node("cn1").run(f"rpm -q --whatprovides {EVERYWHERE} {TO_BUILD}").succeeded
    assert node("cn2").run(f"rpm -q --whatprovides {EVERYWHERE}").succeeded
    assert node("cn2").run(f"rpm -q {TO_BUILD}").stdout.count("not installed") == len(TO_BUILD.split())


def test_a_users_login_shell_has_module(host, node):
    assert node(host.check_output("uname -n"), user="bob").run("bash -lc 'module avail'").succeeded


def test_the_stacks_python_and_open_mpi_run(host):
    assert host.check_output("python3.11 -V").startswith("Python 3.11.")
    assert "Open MPI" in host.check_output("/usr/lib64/openmpi/bin/mpirun --version")


def test_only_the_build_host_gets_a_cxx17_compiler(node):
    program = "#include <optional>\nint main() { return *std::optional<int>(42); }"
    compile_and_run = (
        "echo %s | PATH=/opt/rh/gcc-toolset-12/root/usr/bin:$PATH g++ -std=c++17 -xc++ - && ./a.out"
    )
    assert node("cn1").run(compile_and_run, program).rc == 42
    assert not node("cn2").file("/opt/rh/gcc-toolset-12").exists


def test_the_sites_dnf_files_are_untouched_and_ours_are_gone(node):
    cn1 = node("cn1")
    assert cn1.check_output("cat /etc/yum.repos.d/* /etc/dnf/dnf.conf") == cn1.check_output(
        "cat /root/yum.repos.d/* /root/dnf.conf"
    )
    assert cn1.check_output("find /run -maxdepth 1 -name 'fxstack-*'") == ""


def test_check_mode_names_a_missing_package_and_leaves_it_missing(controller, node):
    node("cn2").check_output("rpm -e lsof")
    outcome = controller.converge("--check").require_success()
    assert "[cn2] Would install lsof" in outcome.text
    assert outcome.changed == 1
    assert not node("cn2").exists("lsof")


def test_a_sites_own_module_system_gets_no_rival(controller, node):
    cn2 = node("cn2")
    cn2.check_output("rpm -e --nodeps environment-modules && dnf -qy install Lmod")
    controller.converge().require_success()
    assert cn2.run("rpm -q environment-modules").failed

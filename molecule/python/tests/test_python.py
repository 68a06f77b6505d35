def test_the_os_python_is_taken_and_nothing_is_built(controller, host):
    assert "python: path: /usr/bin/python3.11" in controller.converge("-v").require_success().text
    assert not host.file("/shared/fxstack").exists


def test_a_sites_python_is_adopted(controller, host):
    host.check_output(
        "mkdir -p /opt/site/bin && cp /usr/bin/python3.11 /opt/site/bin/ && ln -s /usr/lib* /opt/site/"
    )
    outcome = controller.converge("-v", fxstack_python="/opt/site/bin/python3.11").require_success()
    assert outcome.text.count("path: /opt/site/bin/python3.11") == 2  # as a fact, and in the plan


def test_an_adopted_python_of_another_version_is_refused(controller):
    outcome = controller.converge(fxstack_python="/usr/libexec/platform-python")
    assert outcome.status != 0
    assert "fxstack_python is not a Python 3.11 on cn1" in outcome.text


def test_without_one_it_is_built_from_source_with_the_recorded_hash(controller, host):
    host.check_output("mv /usr/bin/python3.11 /root/")
    altered = controller.scratch / "Python.tar.xz"
    altered.write_text("not the recorded source")
    stack = controller.stack("altered", ("url: https", f"url: {altered.as_uri()}  # https"))
    outcome = controller.converge(fxstack_stack=stack, fxstack_cache_dir=str(controller.scratch / "cache"))
    assert outcome.status != 0
    assert "Refused Python.tar.xz" in outcome.text

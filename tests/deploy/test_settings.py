"""Checking a site's fxstack_ variables."""

from __future__ import annotations

import pytest

from fxstack._core.errors import BadInputError
from fxstack._core.proxy import Proxy
from fxstack._deploy import settings
from tests.support.plays import SPECS, resolved


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("fxstack_prefx", "fxstack_prefix"),
        ("FXSTACK_PREFIX", "fxstack_prefix"),
        ("fxtsack_prefix", "fxstack_prefix"),
        ("fx_stack_mpi_root", "fxstack_mpi_root"),
        ("fxstack-mpi-root", "fxstack_mpi_root"),
        ("fxstack_train_host", "fxstack_train_hosts"),
    ],
)
def test_a_mistyped_variable_is_refused_with_the_nearest(typed: str, meant: str) -> None:
    with pytest.raises(BadInputError, match=rf"{typed} is not a variable\. Did you mean {meant}\?"):
        settings.resolve(SPECS, [typed], str)


def test_a_bare_tilde_is_not_taken_for_the_default_prefix() -> None:
    with pytest.raises(BadInputError, match='write "~"'):
        settings.resolve(SPECS, ["fxstack_prefix"], lambda _: None)


def test_all_typos_are_reported_at_once() -> None:
    with pytest.raises(BadInputError, match=r"(?s)fxstack_prefx .*fxstack_stak "):
        resolved(prefx="/a", stak="b")


def test_the_sites_other_variables_are_neither_refused_nor_evaluated() -> None:
    others = ["firewall_zone", "fqdn", "prefix", "ansible_host", "__fxstack_probe", "vault_fxstack_proxy"]
    assert settings.resolve(SPECS, others, pytest.fail) == resolved()


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("train", "no", False),
        ("allow_partial", "True", True),
        ("train_steps", "20", 20),
        ("train_min_accuracy", "0.5", 0.5),
        ("prune_min_age_days", 0, 0),
        ("rollback_to", "tf2.20-abc", ["tf2.20-abc"]),
        ("stack", None, "tf2.20"),
        ("prefix", "~/my apps", "~/my apps"),
        ("modulefile_link_dir", "", ""),
    ],
)
def test_values_as_typed_on_a_command_line_are_converted(name: str, given: object, expected: object) -> None:
    assert resolved(**{name: given})[name] == expected


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("train", "maybe"),
        ("train_steps", "many"),
        ("train_steps", 0),
        ("train_min_accuracy", 85),
        ("train_min_accuracy", "85%"),
        ("train_min_accuracy", "nan"),
        ("train_timeout", "30m"),
        ("build_jobs", -1),
        ("prune_min_age_days", -1),
        ("mpi", "mpich"),
        ("mpi", False),
        ("provider", "conda"),
        ("prefix", "opt/fxstack"),
        ("prefix", "$HOME/fxstack"),
        ("prefix", "nas:/apps"),
        ("prefix", "/opt/a:b"),
        ("prefix", "/opt/fxstack\n"),
        ("python", "python3.11"),
        ("build_dir", ""),
        ("cache_dir", ""),
        ("dnf_repositories", ["/media/dvd"]),
        ("dnf_gpg_keys", ["file:///a b"]),
        ("proxy", "http://me:hunter2@proxy.invalid:3128"),
        ("proxy", {"url": "http://proxy.invalid", "pasword": "hunter2"}),
    ],
    ids=repr,
)
def test_a_bad_value_is_refused_by_name_without_secrets(name: str, given: object) -> None:
    with pytest.raises(BadInputError, match=f"fxstack_{name}") as caught:
        resolved(**{name: given})
    assert "hunter2" not in str(caught.value)


@pytest.mark.filterwarnings("ignore:.*was converted")
def test_a_proxy_may_have_a_numeric_password_and_a_comma_separated_no_proxy() -> None:
    given = {"url": "http://proxy.invalid", "user": "me", "password": 1234, "no_proxy": "a.test, .b.test"}
    proxy = Proxy.from_setting(resolved(proxy=given)["proxy"])
    assert (proxy.password, proxy.no_proxy) == ("1234", ["a.test", ".b.test"])

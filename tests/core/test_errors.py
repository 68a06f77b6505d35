import pytest

from fxstack._core.errors import suggest
from tests.support.plays import SPECS


@pytest.mark.parametrize(
    ("typed", "valid", "said"),
    [
        ("fxstack_prefx", SPECS, "Did you mean fxstack_prefix?"),
        ("FXSTACK_PREFIX", SPECS, "Did you mean fxstack_prefix?"),
        ("fxstack_colour", SPECS, "No valid name is like it."),
        ("tf220", ["tf2.2", "tf2.20"], "Did you mean tf2.20?"),
        ("pytorch", ["tf2.2", "tf2.20"], "Choose from: tf2.2, tf2.20."),
        ("a", [], "There is none to choose from."),
    ],
)
def test_only_a_close_name_is_offered(typed, valid, said):
    assert suggest(typed, valid) == said

import pytest


@pytest.fixture(scope="module", autouse=True)
def _isolation():
    """In place of the one in ../conftest.py: these tests use the package registries and the user's caches."""

"""Everything public in an earlier release is still there, unchanged. Additions are free."""

from contextlib import suppress

import pytest

from tests.compatibility import surface
from tests.support.processes import wait_for


@pytest.fixture
def lost(expected):
    return lambda section, facts: sorted(set(expected("surface")[section]) - set(facts))


@pytest.fixture(scope="module")
def gateway(copy_samples):
    folder = copy_samples()
    with surface.busy_gateway(folder / "busy", folder / "home" / "artifacts") as running:
        yield running


@pytest.mark.parametrize("section", surface.OFFLINE)
def test_the_code_keeps(section, lost):
    assert lost(section, surface.OFFLINE[section]()) == []


@pytest.mark.parametrize("section", surface.SERVED)
def test_a_running_gateway_keeps(section, gateway, lost):
    if section == "metrics":
        # Some series appear a little after the work that they count.
        with suppress(AssertionError):
            wait_for(lambda: not lost(section, surface.metrics(gateway)), timeout=20)
    assert lost(section, surface.SERVED[section](gateway)) == []

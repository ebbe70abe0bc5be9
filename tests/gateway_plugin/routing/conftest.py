import pytest

from gateway_plugin.routing.router import Router
from tests.support import routing


@pytest.fixture(scope="session")
def model():
    return routing.fit(routing.evidence(600), routing.OFFERS)


@pytest.fixture(scope="session")
def router(model):
    return Router(model)

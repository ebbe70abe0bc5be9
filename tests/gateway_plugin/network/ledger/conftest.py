from contextlib import closing

import pytest

from gateway_plugin.storage.postgres import Postgres
from gateway_plugin.storage.sqlite import Sqlite
from tests.support.postgres import Cluster


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as running:
        yield running


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def connect(request, tmp_path):
    """Makes another connection to one database."""
    if request.param == "sqlite":
        return lambda: Sqlite(tmp_path / "ledger.sqlite3")
    url = request.getfixturevalue("cluster").new_database()
    return lambda: Postgres(url)


@pytest.fixture
def ledger(connect):
    with closing(connect()) as database, database.transaction(write=True) as transaction:
        yield transaction

"""Opens the database that a configuration asks for."""

from pathlib import Path

from gateway_plugin.config.models import read_secret
from gateway_plugin.config.network import LedgerConfig
from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.home import assay_home
from gateway_plugin.storage.database import Database
from gateway_plugin.storage.sqlite import Sqlite


def sqlite_path() -> Path:
    return assay_home() / "ledger.sqlite3"


def open_database(config: LedgerConfig) -> Database:
    if config.url_env is None:
        return Sqlite(sqlite_path())
    url = read_secret(config.url_env, "the URL of the ledger's database")
    try:
        from gateway_plugin.storage.postgres import Postgres
    except ModuleNotFoundError as error:
        raise InvalidInput(
            "a ledger in PostgreSQL needs the postgres extra. "
            "In a checkout of Assay, run: pip install '.[postgres]'"
        ) from error
    return Postgres(url)

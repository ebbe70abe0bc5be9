"""What an earlier release stored still opens, and gives the results that it gave then."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.compatibility import readings
from tests.support.gateway import Gateway
from tests.support.postgres import Cluster

# Scores are out of 10. Sums of floats vary a little between CPUs, and int8 kernels vary more.
TOLERANCES = {"judge": 0.02, "learned_weights": 0.002, "sentence_router": 0.1}


def differences(found, recorded, tolerance, where=""):
    """A key that was added since is no difference."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, value in recorded.items():
            yield from differences(found.get(key, "missing"), value, tolerance, f"{where}/{key}")
    elif isinstance(recorded, list) and isinstance(found, list) and len(found) == len(recorded):
        for place, pair in enumerate(zip(found, recorded, strict=True)):
            yield from differences(*pair, tolerance, f"{where}/{place}")
    elif found != (pytest.approx(recorded, **tolerance) if type(recorded) is float else recorded):
        yield f"{where}: was {recorded!r}, is {found!r}"


@pytest.fixture
def changes(expected):
    def since_recorded(name, found):
        tolerance = {"abs": TOLERANCES[name]} if name in TOLERANCES else {"rel": 1e-3, "abs": 1e-7}
        return list(differences(json.loads(json.dumps(found)), expected(name), tolerance))

    return since_recorded


@pytest.mark.parametrize("name", readings.COMMANDS)
def test_a_command_gives_the_same_results_and_calls_no_llm(name, samples, assay, changes):
    with readings.llm_server() as calls:
        found = readings.COMMANDS[name](assay)
    assert (changes(name, found), calls) == ([], [])


def test_a_gateway_goes_on_from_its_ledger_profiles_secret_and_weights(samples, assay, changes):
    with Gateway(samples, readings.read_yaml("gateway.yaml"), **readings.SECRETS) as gateway:
        assert changes("ledger", readings.ledger(assay, gateway)) == []
        for name, reading in readings.SERVED.items():
            assert changes(name, reading(gateway)) == [], name


@pytest.mark.slow
def test_the_same_ledger_opens_in_postgres(samples, assay, changes, monkeypatch):
    config = readings.read_yaml("gateway.yaml")
    config["ledger"]["url_env"] = "LEDGER_URL"
    with Cluster() as cluster:
        monkeypatch.setenv("LEDGER_URL", url := cluster.new_database())
        move_to_postgres(samples, url)
        with Gateway(samples, config, **readings.SECRETS) as gateway:
            found = readings.ledger(assay, gateway, "--config", gateway.config_path)
    assert changes("ledger", found) == []


def move_to_postgres(samples, url):
    """Into the tables as the release made them, so that any later migration has to run."""
    path = samples / "home" / "ledger.sqlite3"
    with closing(sqlite3.connect(path)) as source, psycopg.connect(url) as target:
        target.execute((samples / "postgres.sql").read_text("utf-8"))
        ours = "type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid"
        for (table,) in source.execute(f"SELECT name FROM sqlite_master WHERE {ours}").fetchall():
            rows = source.execute(f"SELECT * FROM {table}").fetchall()
            assert rows, f"the sample's {table} is empty"
            with target.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        target.execute("SELECT setval(pg_get_serial_sequence('scores', 'id'), MAX(id)) FROM scores")
    path.unlink()


def test_a_judge_resumes_training_from_its_checkpoint(samples, assay):
    outcome = readings.succeed(assay(*readings.TRAIN_MINILM))
    assert "resuming after step" in outcome.err
    assert not list((samples / "home/artifacts/.checkpoints").iterdir())

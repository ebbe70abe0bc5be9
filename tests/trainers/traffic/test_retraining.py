import time
from contextlib import closing

import pytest
import yaml

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config.network import LedgerConfig
from gateway_plugin.learning import records
from gateway_plugin.learning.records import Judged, Served
from gateway_plugin.storage.opening import open_database
from tests.support.routing import OFFERS, SKILLS, evidence, write_prices, write_scores
from trainers.traffic.promotion import Performance, regression

FALLEN = SKILLS | {"counter": (0.05, 0.1, 0.3)}
SLANDER = SKILLS | {"big": (0, 0, 0), "counter": (0, 1, 1), "poet": (1, 0, 1)}


def record_traffic(skills):
    """The judges' scores of one model on each prompt."""
    found = evidence(450, skills, seed=5)
    served, judged = [], []
    for row, item in enumerate(found.items):
        column = row // 3 % 3
        name = found.models[column]
        served.append(Served(item.id, time.time(), "app", "r", item.prompt, name, "n", 1 / 3, 1, 9))
        judged.append(Judged("n", found.scores[row, column], item.id))
    with closing(open_database(LedgerConfig())) as ledger, ledger.transaction(write=True) as writer:
        records.add(writer, served, judged)


def serving():
    return Store().candidates(ROUTER)[0].version


@pytest.fixture
def retrain(assay, tmp_path):
    models = {
        offer.name: {
            "input_usd_per_mtok": offer.input_price,
            "output_usd_per_mtok": offer.output_price,
        }
        for offer in OFFERS
    }
    config = tmp_path / "assay.yaml"
    config.write_text(yaml.safe_dump({"models": models}), encoding="utf-8")
    base = write_scores(tmp_path / "results.jsonl", evidence(60))
    assert not assay("train", "router", base, "--prices", write_prices(tmp_path / "p.csv")).code

    def run(skills, *options):
        trusted = write_scores(tmp_path / "trusted.jsonl", evidence(150, skills, seed=9))
        arguments = [base, "--from-traffic", "--config", config, "--trusted", trusted, *options]
        return assay("train", "router", *arguments)

    return run


def test_a_router_that_leaves_a_fallen_model_is_promoted(retrain):
    record_traffic(FALLEN)
    done = retrain(FALLEN, "--json").json()
    assert done["promoted"]
    assert serving() == done["version"] != done["compared_with"]
    assert all(one["candidate"]["quality"] > 0.8 for one in done["trials"])


def test_a_worse_router_is_withheld_unless_forced(retrain):
    before = serving()
    record_traffic(SLANDER)
    refused = retrain(SKILLS)
    assert "Withheld" in refused.out
    assert "lower quality" in refused.out
    assert serving() == before
    assert retrain(SKILLS, "--force", "--json").json()["version"] == serving() != before


def test_missing_traffic_or_trusted_scores_are_named_before_any_training(retrain):
    assert "holds no traffic" in retrain(SKILLS).err
    record_traffic(SKILLS)
    assert "no scores for poet" in retrain({"big": SKILLS["big"], "counter": SKILLS["poet"]}).err
    assert len([one for one in Store().versions(ROUTER) if not one.starter]) == 1


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "give a FILE"),
        (["--force"], "go with --from-traffic"),
        (["--from-traffic", "--force"], "from --config"),
        (["--from-traffic", "--config", "assay.yaml"], "needs --trusted"),
    ],
)
def test_options_that_do_not_go_together(assay, options, said):
    outcome = assay("train", "router", *options)
    assert outcome.code
    assert said in outcome.err


@pytest.mark.parametrize(
    ("quality", "cost", "said"),
    [
        (0.8, 1.0, ""),
        (0.81, 2.0, "dearer than the dial needs"),
        (0.76, 0.5, ""),
        (0.74, 0.5, "lower quality"),
        (0.79, 1.0, "lower quality"),
        (0.8, 1.5, "dearer for no gain"),
    ],
)
def test_what_counts_as_worse(quality, cost, said):
    assert regression(Performance(0.8, 1.0), Performance(quality, cost), promised=0.75) == said


def test_more_quality_may_cost_more_while_the_dials_promise_is_unmet():
    assert not regression(Performance(0.7, 1.0), Performance(0.8, 2.0), promised=0.75)

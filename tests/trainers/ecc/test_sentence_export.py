import numpy as np
import pytest

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.routing.decision import Reason, RouteQuery
from gateway_plugin.routing.router import Router
from tests.support import routing

pytestmark = pytest.mark.slow

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def test_a_sentence_transformer_trains_and_serves(assay, tmp_path):
    from sentence_transformers import SentenceTransformer

    scores = routing.write_scores(tmp_path / "scores.jsonl", routing.evidence(120))
    prices = routing.write_prices(tmp_path / "prices.csv")
    assert assay("train", "router", scores, "--prices", prices, "--encoder", MINILM).code == 0
    router = Store().load(ROUTER, Router.load)

    text = "What is 12 times 31?"
    assert router.blocking
    assert (
        np.dot(router.model.encoder.encode(text), SentenceTransformer(MINILM).encode(text)) > 0.97
    )
    assert router.route(RouteQuery((text,), 0.9)).model == "counter"
    for strange in ("", "Combien font douze fois trente et un, s'il vous plaît ?"):
        assert router.route(RouteQuery((strange,))).reason == Reason.UNFAMILIAR
    assert router.route(RouteQuery(("\ud800 " + text * 20_000,))).truncated


def test_a_folder_that_holds_no_model_is_refused(assay, tmp_path):
    scores = routing.write_scores(tmp_path / "scores.jsonl", routing.evidence(30))
    outcome = assay("train", "router", scores, "--encoder", tmp_path)
    assert outcome.code == 1
    assert "cannot load the sentence-transformer" in outcome.err

"""The models on a real Triton, beside the embedded classes that they wrap."""

import asyncio
import json
import math
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.grpc import InferenceServerException

from gateway_plugin.artifacts.artifact import JUDGE, ROUTER
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config.engines import TritonConfig
from gateway_plugin.engines.endpoints import Endpoints
from gateway_plugin.engines.triton import TritonJudging, TritonRouting, score_remotely
from gateway_plugin.errors import DeadlineExceeded, InvalidInput, NotFound
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.tiers import NETWORKS
from gateway_plugin.judging.verdict import JudgeOptions, Peer, Submission
from gateway_plugin.routing.decision import (
    MAX_QUALITY,
    Comparison,
    Feature,
    Needs,
    Offer,
    RouteQuery,
)
from gateway_plugin.routing.router import Router
from tests.support.gateway import CHEAP, DEAR
from tests.support.processes import wait_for
from tests.support.triton import Triton

pytestmark = pytest.mark.slow

QUESTION, ANSWER = "What is the capital of France?", "The capital of France is Paris."
TEXTS = [
    "",
    " \n",
    "ends in a NUL\0",
    "\ufeffnaïve café 🧪 👩‍🔬",
    "法国的首都是哪里？",
    "ما هي عاصمة فرنسا؟",
    QUESTION,
    ANSWER,
    "Prove that the sum of two odd numbers is even.",
    "".join(f"Step {n} moves the pointer along by {n * 7} places. " for n in range(120)),
]
POOL = (
    Offer(CHEAP, 0.15, 0.6, features=frozenset({Feature.TOOLS})),
    Offer(DEAR, 3.0, 15.0, context_tokens=200_000),
    Offer("ours", 0.0, 0.0, like=CHEAP),
)


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    # Triton's Python cannot open a path like this by itself.
    with Triton(tmp_path_factory.mktemp("modèles")) as server:
        yield server


@pytest.fixture(scope="module")
def cascade(triton):
    return Store(triton.artifacts).load(JUDGE, Cascade.load)


def on_engine(triton, model, call):
    async def run():
        endpoints = Endpoints(TritonConfig(endpoints=[triton.address]), model, 60)
        try:
            return await call(endpoints)
        finally:
            await endpoints.close()

    return asyncio.run(run())


def assert_same_verdicts(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.score == pytest.approx(theirs.score, abs=0.05)
        assert ours.dimensions == pytest.approx(theirs.dimensions, abs=0.05)
        assert (ours.tier, ours.flags, ours.cuts) == (theirs.tier, theirs.flags, theirs.cuts)


def assert_same_routes(triton, queries, pool):
    store = Store(triton.artifacts)
    slot = Slot(store, ROUTER, lambda artifact: Router.load(artifact, pool))
    slot.refresh()

    async def route(endpoints):
        engine = TritonRouting(endpoints, slot)
        return await asyncio.gather(*(engine.route(query, None) for query in queries))

    for query, found in zip(queries, on_engine(triton, "router", route), strict=True):
        expected = slot.model.route(query)
        assert found._replace(candidates=(), mixture=()) == expected._replace(
            candidates=(), mixture=()
        )
        assert found.mixture == pytest.approx(expected.mixture, abs=1e-4)
        for ours, theirs in zip(found.candidates, expected.candidates, strict=True):
            assert (ours.model, ours.excluded) == (theirs.model, theirs.excluded)
            assert ours[1:-1] == pytest.approx(theirs[1:-1], rel=1e-3)


def test_a_plain_client_gets_a_decision_and_a_score(triton, cascade):
    routed = triton.infer("router", prompt=[QUESTION])
    expected = Store(triton.artifacts).load(ROUTER, Router.load).route(RouteQuery((QUESTION,)))
    assert routed["model"] == [expected.model.encode()]
    assert json.loads(routed["decision"][0])["candidates"][0].keys() >= {"model", "quality", "cost"}

    scored = triton.infer("cascade", query=[QUESTION], output=[ANSWER])
    [verdict] = cascade.judge([Submission(QUESTION, ANSWER)], JudgeOptions())
    assert scored["score"] == pytest.approx([verdict.score], abs=0.05)
    assert (scored["tier"], scored["error"]) == ([verdict.tier.encode()], [b""])


def test_http_serves_the_same_models(triton):
    prompt = {"name": "prompt", "shape": [1, 1], "datatype": "BYTES", "data": [QUESTION]}
    url = f"http://127.0.0.1:{triton.http_port}/v2/models/router/infer"
    with urllib.request.urlopen(url, json.dumps({"inputs": [prompt]}).encode()) as response:
        outputs = {output["name"]: output["data"] for output in json.load(response)["outputs"]}
    assert outputs["model"] == [triton.infer("router", prompt=[QUESTION])["model"][0].decode()]


@pytest.mark.parametrize("pool", [None, POOL], ids=["default pool", "own pool"])
def test_routes_match_the_embedded_router(triton, pool):
    dials = (0.9, 1.0, MAX_QUALITY)
    assert_same_routes(triton, [RouteQuery((t,), dial) for t in TEXTS for dial in dials], pool)


def test_turns_needs_and_probes_reach_the_router(triton):
    needs = Needs(900, 64, frozenset({Feature.IMAGES}), frozenset({CHEAP, DEAR}), 1.0)
    queries = [
        RouteQuery((TEXTS[-2], TEXTS[3], "yes")),
        RouteQuery((QUESTION,), 0.9, needs),
        RouteQuery((QUESTION,), probe=(Comparison(CHEAP, DEAR),) * 3),
    ]
    assert_same_routes(triton, queries, POOL)


def test_scores_match_the_embedded_cascade_on_every_tier(triton, cascade):
    rows = [Submission(QUESTION, text) for text in TEXTS] + [Submission(t, ANSWER) for t in TEXTS]
    for tier in (None, *cascade.tiers):
        options = JudgeOptions(tier)
        found = score_remotely(triton.address, rows, options)
        assert_same_verdicts(found, cascade.judge(rows, options))


def test_a_judge_scores_by_itself_as_it_does_behind_the_cascade(triton, cascade):
    columns = {"query": [QUESTION] * len(TEXTS), "output": TEXTS}
    for tier in cascade.tiers[1:]:
        by_bls = triton.infer("cascade", **columns, options=[{"tier": tier}] * len(TEXTS))
        assert triton.infer(tier, **columns) == by_bls


@given(st.text(), st.text(), st.text())
def test_any_unicode_scores_the_same(triton, cascade, query, output, other):
    rows = [Submission(query, output, other, (Peer(other),))]
    found = score_remotely(triton.address, rows, JudgeOptions())
    assert_same_verdicts(found, cascade.judge(rows, JudgeOptions()))


@pytest.mark.parametrize(
    "options",
    [
        JudgeOptions(budget_ms=0.001),
        JudgeOptions(audit_secret="secret", audit_share=1.0),
        JudgeOptions(weights={"judge": 0.1, "agreement": 0.6, "model_prior": 0.3}),
    ],
)
def test_options_and_context_reach_the_cascade(triton, cascade, options):
    plain = Submission(QUESTION, ANSWER)
    peers = (Peer("Paris.", 0.9), Peer("It is Lyon.", 0.2))
    rows = [plain, replace(plain, reference="Paris", peers=peers, model_prior=2.0, cost_prior=0.0)]
    found = score_remotely(triton.address, rows, options)
    assert_same_verdicts(found, cascade.judge(rows, options))


def test_a_passed_deadline_gives_no_score(triton):
    def judge(endpoints):
        rows = [Submission(QUESTION, ANSWER)]
        return TritonJudging(endpoints).judge(rows, JudgeOptions(), time.monotonic() - 1)

    with pytest.raises(DeadlineExceeded):
        on_engine(triton, "cascade", judge)
    with pytest.raises(InferenceServerException, match="deadline_exceeded"):
        triton.infer("cascade", query=[QUESTION], output=[ANSWER], options=[{"timeout_ms": 0}])


def test_a_bad_row_fails_alone(triton):
    [alone] = triton.infer("cascade", query=[QUESTION], output=[ANSWER])["score"]
    found = triton.infer(
        "cascade",
        query=[QUESTION] * 5,
        output=[ANSWER, b"\xff\xfe", ANSWER, ANSWER, ANSWER],
        context=["", "", {"model_prior": 11}, "", ""],
        options=["", "", "", "{not JSON", ""],
    )
    assert [math.isnan(score) for score in found["score"]] == [False, True, True, True, False]
    assert found["score"][0] == found["score"][4] == alone
    causes = [b"`output` is not UTF-8", b"`context`: model_prior", b"`options`: Invalid JSON"]
    for error, cause in zip(found["error"][1:4], causes, strict=True):
        assert error.startswith(b"invalid_input: " + cause)


def test_a_bad_request_fails_alone_in_a_dynamic_batch(triton):
    def score(output):
        try:
            return triton.infer("cascade", query=[QUESTION], output=[output])["score"][0]
        except InferenceServerException as error:
            return error.status()

    def batched():
        return sum(
            stats.compute_infer.count
            for model in triton.client.get_inference_statistics("cascade").model_stats
            for stats in model.batch_stats
            if stats.batch_size > 1
        )

    expected, before = [score(ANSWER), "StatusCode.INVALID_ARGUMENT"], batched()
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(score, [ANSWER, b"\xff"] * 32)) == expected * 32
    assert batched() > before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quality": 7}, "quality is above 0"),
        ({"qualty": 1}, "qualty: unknown key"),
        ({"pool": []}, "the pool has no models"),
        ({"pool": [{"name": "x" * 9000, "input_price": 1, "output_price": 1}]}, "does not know"),
        ({"pool": [{"name": CHEAP, "input_price": -1, "output_price": 1}]}, "negative"),
    ],
)
def test_the_router_names_what_is_wrong(triton, options, cause):
    with pytest.raises(InferenceServerException, match=cause) as refused:
        triton.infer("router", prompt=[QUESTION], options=[options])
    assert refused.value.status() == "StatusCode.INVALID_ARGUMENT"


def test_an_unpublished_tier_is_ready_and_says_so(triton, cascade):
    absent = next(name for name in NETWORKS if name not in cascade.tiers)
    assert triton.client.is_server_ready() and triton.client.is_model_ready(absent)
    with pytest.raises(InferenceServerException, match="not published"):
        triton.infer(absent, query=[QUESTION], output=[ANSWER])
    with pytest.raises(NotFound, match="not published"):
        score_remotely(triton.address, [Submission(QUESTION, ANSWER)], JudgeOptions(absent))
    with pytest.raises(InvalidInput, match="no tier called"):
        score_remotely(triton.address, [Submission(QUESTION, ANSWER)], JudgeOptions("nothing"))


def test_metrics_count_rows_and_exits(triton, cascade):
    top, outputs = cascade.tiers[-1], [ANSWER, ANSWER, b"\xff"]
    triton.infer("cascade", query=[QUESTION] * 3, output=outputs, options=[{"tier": top}] * 3)

    def rows(model, outcome):
        return triton.metric("assay_triton_rows_total", model=model, outcome=outcome)

    wait_for(lambda: rows("cascade", "invalid_input") >= 1 and rows(top, "ok") >= 2)
    wait_for(lambda: triton.metric("assay_triton_cascade_exits_total", tier=top) >= 2)
    wait_for(lambda: triton.metric("assay_triton_cascade_exits_total") == rows("cascade", "ok"))


def test_the_command_scores_on_triton(triton, assay, tmp_path):
    path = tmp_path / "answers.jsonl"
    rows = [{"query": QUESTION, "output": text, "peers": ["Paris"]} for text in TEXTS]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    before = triton.rows("cascade")
    remote = assay("score", path, "--triton", triton.address).lines()
    embedded = [line["score"] for line in assay("score", path).lines()]
    assert [line["score"] for line in remote] == pytest.approx(embedded, abs=0.05)
    wait_for(lambda: triton.rows("cascade") >= before + len(rows))

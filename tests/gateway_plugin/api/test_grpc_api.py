import grpc
import pytest
from google.protobuf.json_format import MessageToDict
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from assay import Client, GatewayError
from assay.v1.judge_pb2 import ScoreRequest
from assay.v1.router_pb2 import Needs
from tests.support.gateway import Gateway
from tests.support.processes import wait_for

PROMPT = "A shop sells 12 pens a day at $3 each. How much does it take in a week?"
QUESTION = "Why do leaves change colour in autumn?"
GOOD = (
    "In autumn the days shorten, and leaves stop making chlorophyll. As the green fades, the "
    "yellow and orange pigments that were there all along change the colour of the leaves."
)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("gateway")) as gateway:
        yield gateway


def test_a_route_explains_itself(gateway):
    decision = gateway.client.route(PROMPT)
    assert {decision.model, *decision.fallbacks} == {one.model for one in decision.candidates}
    assert sum(decision.mixture) == pytest.approx(1)
    assert all(0 <= one.quality <= 1 and one.cost > 0 for one in decision.candidates)
    assert max(one.evidence for one in decision.candidates) > 1
    assert decision.artifact_version.startswith("starter-")


def test_a_lower_dial_costs_less(gateway):
    def cost(quality):
        decision = gateway.client.route(PROMPT, quality=quality)
        return next(one.cost for one in decision.candidates if one.model == decision.model)

    assert cost(0.5) < cost("max")


def test_a_probe_moves_the_mixture(gateway):
    plain = gateway.client.route(PROMPT)
    probed = gateway.client.route(PROMPT, probe=[(plain.fallbacks[-1], plain.model)])
    assert list(probed.mixture) != pytest.approx(list(plain.mixture))


def test_needs_narrow_the_pool(gateway):
    last = gateway.client.route(PROMPT).fallbacks[-1]
    decision = gateway.client.route(PROMPT, needs=Needs(allowed_models=[last]))
    assert (decision.model, decision.fallbacks) == (last, [])
    with pytest.raises(GatewayError, match=r"INVALID_ARGUMENT.*cost_ceiling"):
        gateway.client.route(PROMPT, needs=Needs(max_cost_usd=1e-12))


def test_http_gives_the_json_mapping_of_the_same_reply(gateway):
    def mapped(message):
        return MessageToDict(
            message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )

    routed = gateway.request("/v1/route", {"prompt": PROMPT, "quality": "max"}).json()
    assert routed == mapped(gateway.client.route(PROMPT, quality="max"))
    scored = gateway.request("/v1/score", {"query": QUESTION, "output": GOOD}).json()
    assert scored == mapped(gateway.client.score(QUESTION, GOOD))


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/v1/route", {}, "`prompt` is required"),
        ("/v1/route", {"prompt": 3}, "prompt"),
        ("/v1/route", {"promt": "x"}, "promt"),
        ("/v1/route", {"prompt": "x", "quality": 95}, "at most 1"),
        ("/v1/route", {"prompt": "x", "needs": {"features": ["smell"]}}, "tools, images"),
        ("/v1/route", {"prompt": "x", "needs": 3}, "needs"),
        ("/v1/route", b"{", "not valid JSON"),
        ("/v1/score", [], "JSON object"),
        ("/v1/score", {"query": "x"}, "`output` are required"),
        ("/v1/score", {"query": "x", "output": "y", "budget_ms": 0}, "above 0"),
        ("/v1/feedback", {"answer": {"query": "x", "output": "y"}, "score": 11}, "0 to 10"),
    ],
)
def test_a_bad_request_says_what_is_wrong(gateway, path, body, message):
    reply = gateway.request(path, body)
    assert reply.status == 400
    assert message in reply.json()["error"]["message"]


def test_a_batch_scores_as_its_rows_do_alone(gateway):
    outputs = [GOOD, "", "leaves " * 80] * 7
    batch = gateway.client.score_batch(ScoreRequest(query=QUESTION, output=o) for o in outputs)
    assert batch == [gateway.client.score(QUESTION, output) for output in outputs]
    assert batch[0].score > max(batch[1].score, batch[2].score)
    with pytest.raises(GatewayError, match="at most 1024"):
        gateway.client.score_batch([ScoreRequest(query="", output="")] * 1025)


def test_a_passed_deadline_stops_the_work(gateway):
    rows = [ScoreRequest(query=QUESTION, output=f"{GOOD} {n} " * 40) for n in range(1024)]
    with Client(gateway.address, timeout=0.3) as hurried, pytest.raises(GatewayError) as caught:
        hurried.score_batch(rows)
    assert caught.value.code is grpc.StatusCode.DEADLINE_EXCEEDED
    before = gateway.metric("assay_score_count")
    wait_for(lambda: gateway.metric("assay_in_flight") == 0)
    assert gateway.metric("assay_score_count") == before


def test_health_and_reflection(gateway):
    with grpc.insecure_channel(gateway.address) as channel:
        request = health_pb2.HealthCheckRequest(service="assay.v1.RouterService")
        status = health_pb2_grpc.HealthStub(channel).Check(request).status
        reflected = ProtoReflectionDescriptorDatabase(channel)
        services = set(reflected.get_services())
        described = reflected.FindFileContainingSymbol("assay.v1.JudgeService")
    assert status == health_pb2.HealthCheckResponse.SERVING
    assert {"assay.v1.RouterService", "assay.v1.JudgeService", "assay.v1.AdminService"} <= services
    assert described.service[0].method[0].name == "Score"


def test_traffic_of_one_kind_shows_as_drift(gateway):
    for _ in range(100):
        gateway.client.route(PROMPT)
    assert gateway.metric("assay_route_drift") > 0.3


def test_a_profile_needs_a_published_analysis(gateway):
    with pytest.raises(GatewayError, match="NOT_FOUND"):
        gateway.client.profile()


def test_with_no_nodes_the_proxy_says_what_to_do(gateway):
    reply = gateway.chat()
    assert reply.status == 503
    assert "--config" in reply.json()["error"]["message"]


@pytest.mark.slow
def test_feedback_outlives_a_restart(tmp_path):
    answer = ScoreRequest(query=QUESTION, output=GOOD, model_prior=0)
    config = {"judging": {"calibrator": "gradient"}}
    with Gateway(tmp_path, config) as gateway:
        [before] = gateway.client.score_batch([answer])
        for _ in range(20):
            gateway.client.feedback(answer, 0.0)
        [taught] = gateway.client.score_batch([answer])
    with Gateway(tmp_path, config) as gateway:
        assert gateway.client.score_batch([answer]) == [taught]
    assert taught.score < before.score - 1

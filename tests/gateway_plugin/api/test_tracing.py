import json

import grpc
import pytest
from aiohttp import web

from assay.v1 import router_pb2, router_pb2_grpc
from tests.support.components import ROOT
from tests.support.envoy import envoy, plain
from tests.support.gateway import CHEAP, Gateway, model
from tests.support.node import Node
from tests.support.processes import wait_for

pytestmark = pytest.mark.slow

SECRET = "my card number is 4111"
PARENT = "00f067aa0ba902b7"
SERVER, CLIENT, ERROR = 2, 3, 2


def within(trace, sampled=True):
    return {"traceparent": f"00-{trace:032x}-{PARENT}-{sampled:02d}"}


def spans(collector, trace=None):
    found = [
        span
        | {
            "attributes": flat(span.get("attributes", ())),
            "resource": flat(batch["resource"]["attributes"]),
        }
        for received in collector.received
        for batch in received.body["resourceSpans"]
        for scope in batch["scopeSpans"]
        for span in scope["spans"]
    ]
    found.sort(key=lambda span: int(span["startTimeUnixNano"]))
    return [span for span in found if trace is None or int(span["traceId"], 16) == trace]


def awaited(collector, trace, count):
    return wait_for(lambda: len(found := spans(collector, trace)) >= count and found)


def flat(attributes):
    return {one["key"]: next(iter(one["value"].values())) for one in attributes}


def chat(**fields):
    return {"model": "auto", "messages": [{"role": "user", "content": SECRET}], **fields}


@pytest.fixture(scope="module")
def collector():
    """An OTLP/HTTP receiver."""
    with Node(lambda body: web.json_response({})) as collector:
        yield collector


@pytest.fixture(scope="module")
def node():
    with Node() as node:
        yield node


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, collector, node):
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.port}",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=platform",
        "OTEL_BSP_SCHEDULE_DELAY": 50,
    }
    config = {"models": {CHEAP: model(("a", node), ("b", node))}, "judging": {"sample_rate": 0}}
    with Gateway(tmp_path_factory.mktemp("gateway"), config, **variables) as gateway:
        yield gateway


def test_each_attempt_is_a_span_under_the_clients_trace(gateway, collector, node):
    answers = iter([web.Response(status=500), "Paris it is."])
    node.answer, usual = lambda body: next(answers), node.answer
    body = chat(stream=True, stream_options={"include_usage": True})
    reply = gateway.request("/v1/chat/completions", body, "sk-secret", within(1))
    node.answer = usual

    request, failed, answered = awaited(collector, 1, 3)
    assert (request["name"], request["kind"]) == ("POST /v1/chat/completions", SERVER)
    assert (request["parentSpanId"], request["resource"]["service.name"]) == (PARENT, "assay")
    assert failed["parentSpanId"] == answered["parentSpanId"] == request["spanId"]
    assert failed["status"] == {"code": ERROR, "message": "answered 500"}
    assert (answered["name"], answered["kind"]) == (f"chat {CHEAP}", CLIENT)
    assert answered["attributes"]["assay.node"] == reply.headers["x-assay-node"]
    assert answered["attributes"]["gen_ai.usage.output_tokens"] == "3"
    [first_token] = answered["events"]
    moments = [
        answered["startTimeUnixNano"],
        first_token["timeUnixNano"],
        answered["endTimeUnixNano"],
    ]
    assert moments == sorted(moments)

    export = collector.received[0]
    assert (export.path, export.headers["x-team"]) == ("/v1/traces", "platform")
    assert not any(
        words in json.dumps(spans(collector)) for words in (SECRET, "Paris", "sk-secret")
    )


def test_grpc_calls_are_traced_and_a_refusal_is_an_error(gateway, collector):
    with grpc.insecure_channel(gateway.address) as channel:
        route = router_pb2_grpc.RouterServiceStub(channel).Route
        assert route(router_pb2.RouteRequest(prompt=SECRET), metadata=[*within(2).items()]).model
        with pytest.raises(grpc.RpcError):
            route(router_pb2.RouteRequest(), metadata=[*within(2).items()])

    routed, refused = awaited(collector, 2, 2)
    assert (routed["name"], routed["parentSpanId"]) == ("assay.v1.RouterService/Route", PARENT)
    assert refused["status"] == {"code": ERROR, "message": "INVALID_ARGUMENT"}


def test_a_request_through_envoy_joins_its_trace(gateway, collector, node, tmp_path):
    mode = {"request_body_mode": "BUFFERED", "response_body_mode": "STREAMED"}
    with envoy(plain(gateway, node, processing_mode=mode), tmp_path) as front:
        front.request("/v1/chat/completions", chat(), headers=within(3))
        [span] = awaited(collector, 3, 1)
    assert (span["name"], span["parentSpanId"]) == (f"chat {CHEAP}", PARENT)


def test_probes_junk_and_unsampled_requests_make_no_span(gateway, collector):
    gateway.request("/healthz", headers=within(4))
    gateway.request("/junk", {}, headers=within(4))
    gateway.request("/v1/chat/completions", chat(), headers=within(4, sampled=False))
    gateway.request("/v1/route", {"prompt": "Hello"}, headers=within(4))
    assert [span["name"] for span in awaited(collector, 4, 1)] == ["POST /v1/route"]


def test_spans_that_still_wait_are_sent_at_shutdown(tmp_path, collector):
    variables = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/traces",
        "OTEL_BSP_SCHEDULE_DELAY": 600_000,
        "OTEL_SERVICE_NAME": "router",
    }
    with Gateway(tmp_path, **variables) as gateway:
        gateway.request("/v1/route", {"prompt": "Hello"}, headers=within(5))
    [span] = spans(collector, 5)
    assert span["resource"]["service.name"] == "router"


def test_without_the_extras_the_gateway_serves_and_says_what_is_off(tmp_path, collector):
    for package in ("envoy", "opentelemetry"):
        missing = f"raise ModuleNotFoundError('No module named {package}')"
        (tmp_path / f"{package}.py").write_text(missing, encoding="utf-8")
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "PYTHONPATH": f"{tmp_path}:{ROOT}"}
    with Gateway(tmp_path, **variables) as gateway:
        assert gateway.client.route("Hello").model
        assert "`otel` extra" in gateway.log()
        assert "`envoy` extra" in gateway.log()

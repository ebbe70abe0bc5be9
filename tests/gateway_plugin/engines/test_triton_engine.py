"""A real gateway in front of real Tritons that die, freeze and come back."""

import asyncio
import subprocess
import sys
import time

import grpc
import pytest
from tritonclient.grpc import InferenceServerException

from assay import GatewayError
from gateway_plugin.config.engines import TritonConfig
from gateway_plugin.engines.endpoints import Endpoints
from gateway_plugin.engines.triton import TritonJudging
from gateway_plugin.errors import DeadlineExceeded, Unavailable
from gateway_plugin.judging.verdict import JudgeOptions, Submission
from tests.support.artifacts import republish
from tests.support.components import program
from tests.support.load import under_load
from tests.support.processes import environment, free_port, wait_for
from tests.support.triton import CASCADE_ONLY, Triton

pytestmark = pytest.mark.slow

QUESTION, ANSWER = "What is the capital of France?", "The capital of France is Paris."


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    with Triton(tmp_path_factory.mktemp("triton")) as server:
        # The gateways' own stores lack this version, so it shows who routed.
        server.router = republish(server.artifacts)
        wait_for(lambda: server.metric("assay_triton_artifact_serving", version=server.router))
        yield server


def engines(*addresses, routing="triton", judging="triton", **settings):
    triton = {"endpoints": list(addresses), "routing_timeout_seconds": 30, **settings}
    return {"engines": {"routing": routing, "judging": judging, "triton": triton}}


async def judge(endpoints, deadline=None):
    rows = [Submission(QUESTION, ANSWER)]
    [verdict] = await TritonJudging(endpoints).judge(rows, JudgeOptions("structure"), deadline)
    return verdict


@pytest.fixture
async def connect():
    opened = []

    def endpoints(*addresses, timeout=60, **settings):
        opened.append(Endpoints(TritonConfig(endpoints=addresses, **settings), "cascade", timeout))
        return opened[-1]

    yield endpoints
    for each in opened:
        await each.close()


def test_the_gateway_recovers_after_triton_is_killed(triton, start_gateway):
    gateway = start_gateway(engines(triton.address))
    client = gateway.client
    expected = client.score(QUESTION, ANSWER).score
    with under_load(lambda: client.route(QUESTION)) as routes:
        wait_for(lambda: routes and routes[-1].artifact_version == triton.router)
        triton.kill()
        wait_for(lambda: routes[-1].artifact_version.startswith("starter"))
        with pytest.raises(GatewayError) as refused:
            client.score(QUESTION, ANSWER)
        assert refused.value.code is grpc.StatusCode.UNAVAILABLE
        assert gateway.request("/v1/score", {"query": QUESTION, "output": ANSWER}).status == 503
        assert gateway.metric("assay_triton_up") == 0
        assert gateway.metric("assay_engine_fallbacks_total", engine="routing") > 0
    assert len({route.model for route in routes}) == 1

    triton.__enter__()
    wait_for(lambda: gateway.metric("assay_triton_up") == 2)
    assert client.route(QUESTION).artifact_version == triton.router
    assert client.score(QUESTION, ANSWER).score == expected


def test_judging_falls_back_when_told_to(triton, start_gateway):
    nobody = f"127.0.0.1:{free_port()}"
    gateway = start_gateway(engines(nobody, routing="embedded", judging_fallback=True))
    expected = triton.infer("cascade", query=[QUESTION], output=[ANSWER])["score"][0]
    assert gateway.client.score(QUESTION, ANSWER).score == pytest.approx(expected, abs=0.05)
    gateway.client.route(QUESTION)
    assert gateway.metric("assay_engine_fallbacks_total", engine="judging") == 1
    assert gateway.metric("assay_engine_fallbacks_total", engine="routing") == 0


def test_routing_goes_round_a_frozen_triton(triton, start_gateway):
    config = engines(triton.address, judging="embedded", routing_timeout_seconds=0.3)
    gateway, server = start_gateway(config), triton.server
    server.suspend()
    try:
        assert gateway.client.route(QUESTION).artifact_version.startswith("starter")
        assert gateway.metric("assay_triton_up", model="router") == 0
        assert gateway.client.score(QUESTION, ANSWER).score > 0
    finally:
        server.resume()
    wait_for(lambda: gateway.client.route(QUESTION).artifact_version == triton.router)


async def test_endpoints_share_the_load_and_cover_for_each_other(triton, connect, tmp_path):
    with Triton(tmp_path, *CASCADE_ONLY) as second:
        endpoints = connect(triton.address, second.address)
        verdicts = await asyncio.gather(*(judge(endpoints) for _ in range(8)))
        wait_for(lambda: second.rows("cascade") >= 4)

        # A server that lacks a published network gives no score from the tiers that it has.
        with pytest.raises(InferenceServerException, match=r"unavailable.*textcnn"):
            second.infer(
                "cascade", query=[QUESTION], output=[ANSWER], options=[{"tier": "textcnn"}]
            )

        second.server.suspend()
        hurried = connect(second.address)
        with pytest.raises(DeadlineExceeded):
            await judge(hurried, deadline=time.monotonic() + 0.1)
        assert hurried.all[0].up
        second.server.resume()

        under_way = asyncio.gather(*(judge(endpoints) for _ in range(32)))
        await asyncio.sleep(0)
        second.kill()
        verdicts += await under_way
        verdicts += [await judge(endpoints) for _ in range(2)]
    assert len({verdict.score for verdict in verdicts}) == 1
    assert [endpoint.up for endpoint in endpoints.all] == [True, False]


async def test_mutual_tls(connect, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    flags = [
        *CASCADE_ONLY,
        "--grpc-use-ssl-mutual=true",
        f"--grpc-server-cert={certificate}",
        f"--grpc-server-key={key}",
        f"--grpc-root-cert={certificate}",
    ]
    own = {"root_certificates": certificate, "certificate_chain": certificate, "private_key": key}
    with Triton(tmp_path, *flags, tls=own) as secured:
        tls = {"ca": certificate, "certificate": certificate, "key": key}
        assert (await judge(connect(secured.address, tls=tls))).score > 0
        for lacking in (None, {"ca": certificate}, {"certificate": certificate, "key": key}):
            with pytest.raises(Unavailable):
                await judge(connect(secured.address, tls=lacking))


@pytest.fixture
def answers(tmp_path):
    path = tmp_path / "answers.jsonl"
    path.write_text('{"query": "Is it?", "output": "It is."}\n', encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("address", "cause"), [("127.0.0.1:{}", "unavailable"), ("http://127.0.0.1:{}", "HOST:PORT")]
)
def test_the_command_never_falls_back(assay, answers, address, cause):
    outcome = assay("score", answers, "--triton", address.format(free_port()))
    assert (outcome.code, outcome.out) == (1, "")
    assert cause in outcome.err


def test_without_the_extra_the_command_says_what_to_install(answers):
    script = "import sys, gateway_plugin.cli as c; sys.modules['tritonclient'] = None; c.main()"
    arguments = ["score", answers, "--triton", f"127.0.0.1:{free_port()}"]
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    assert (done.returncode, "[triton]" in done.stderr, "Traceback" in done.stderr) == (1, 1, 0)

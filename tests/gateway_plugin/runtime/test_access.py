import hashlib
import ssl
import subprocess
import urllib.request

import grpc
import pytest

from assay import Client, GatewayError
from tests.support.components import program
from tests.support.gateway import CHEAP, DEAR, Gateway, model
from tests.support.node import Node


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    def key(name, **settings):
        return {"name": name, "sha256": hashlib.sha256(name.encode()).hexdigest(), **settings}

    keys = [
        {"name": "ops", "key_env": "OPS_KEY", "roles": ["admin"]},
        key("app"),
        key("thrifty", models=[CHEAP]),
        key("paced", requests_per_minute=2),
        key("voter", roles=["evaluator"]),
    ]
    with Node() as node:
        models = {CHEAP: model(("a", node), price=0.1), DEAR: model(("b", node), price=10)}
        config = {"models": models, "keys": keys}
        with Gateway(tmp_path_factory.mktemp("gateway"), config, OPS_KEY="ops") as gateway:
            yield gateway


@pytest.mark.parametrize(
    ("key", "status"), [(None, 401), ("wrong", 401), ("voter", 403), ("app", 200), ("ops", 200)]
)
def test_the_proxy_wants_a_client_key(gateway, key, status):
    assert gateway.chat(key=key).status == status


def test_probes_and_metrics_need_no_key(gateway):
    assert {gateway.request(path).status for path in ("/healthz", "/readyz", "/metrics")} == {200}


def test_grpc_checks_roles(gateway):
    with pytest.raises(GatewayError, match="UNAUTHENTICATED"):
        gateway.client.route("Hello")
    with Client(gateway.address, api_key="app") as app:
        assert app.route("Hello").model in (CHEAP, DEAR)
        with pytest.raises(GatewayError, match="lacks the admin role"):
            app.roll_back("router")
    with Client(gateway.address, api_key="ops") as ops:
        assert any(version.serving for version in ops.versions("router"))


def test_a_key_is_held_to_its_models(gateway):
    assert gateway.chat(model="auto:max", key="thrifty").headers["x-assay-model"] == CHEAP
    assert gateway.chat(model=DEAR, key="thrifty").status == 403
    widened = {"prompt": "Hello", "needs": {"allowed_models": [DEAR]}}
    assert gateway.request("/v1/route", widened, "thrifty").status == 400


def test_a_key_is_held_to_its_rate(gateway):
    replies = [gateway.chat(key="paced") for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert 1 <= int(replies[-1].headers["retry-after"]) <= 30


@pytest.mark.slow
def test_mutual_tls_on_both_ports(tmp_path, start_gateway):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=assay"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    tls = {"certificate": str(certificate), "key": str(key), "client_ca": str(certificate)}
    gateway = start_gateway({"server": {"tls": tls}})

    url = gateway.url.replace("http", "https") + "/healthz"
    context = ssl.create_default_context(cafile=certificate)
    with pytest.raises(OSError):
        urllib.request.urlopen(url, context=context)
    context.load_cert_chain(certificate, key)
    assert urllib.request.urlopen(url, context=context).status == 200

    pem = certificate.read_bytes()
    nameless = Client(gateway.address, credentials=grpc.ssl_channel_credentials(pem))
    with nameless, pytest.raises(GatewayError, match="UNAVAILABLE"):
        nameless.route("Hello")
    credentials = grpc.ssl_channel_credentials(pem, key.read_bytes(), pem)
    with Client(gateway.address, credentials=credentials) as known:
        assert known.route("Hello").model

import hashlib

import grpc
import pytest

from assay.v1 import profile_pb2, profile_pb2_grpc
from tests.support.gateway import CHEAP, model
from tests.support.planted import plant
from tests.support.processes import wait_for

pytestmark = pytest.mark.slow


def test_abilities_are_hot_loaded(assay, start_gateway, tmp_path):
    gateway = start_gateway()
    assert gateway.request("/v1/profile", {}).status == 404
    file = plant(20, 200, 2).write(tmp_path / "scores.jsonl")

    def publish(dimensions):
        flags = ["--dimensions", dimensions, "--artifacts", gateway.artifacts, "--json"]
        fit = assay("train", "mirt", file, *flags).json()
        version = fit["artifact_version"]
        wait_for(lambda: gateway.request("/v1/profile", {}).json().get("mirt_version") == version)
        return fit

    publish(1)
    everyone = gateway.request("/v1/profile", {}).json()["models"]
    assert [len(one["abilities"]) for one in everyone] == [1] * 20

    fitted = publish(2)["models"][3]
    with grpc.insecure_channel(gateway.address) as channel:
        stub = profile_pb2_grpc.ProfileServiceStub(channel)
        reply = stub.Profile(profile_pb2.ProfileRequest(models=["m3"]))
        with pytest.raises(grpc.RpcError, match="no profile of the model 'stranger'"):
            stub.Profile(profile_pb2.ProfileRequest(models=["stranger"]))
    [profile] = reply.models
    assert (profile.model, profile.answers) == ("m3", 200)
    assert [one.value for one in profile.abilities] == fitted["ability"]
    assert [one.standard_error for one in profile.abilities] == fitted["standard_error"]
    assert sorted(list(one.benchmarks) for one in reply.dimensions) == [["bench0"], ["bench1"]]


def test_a_key_sees_only_its_own_models(assay, start_gateway, start_node, tmp_path):
    key = {"name": "app", "sha256": hashlib.sha256(b"app").hexdigest(), "models": [CHEAP]}
    gateway = start_gateway({"models": {CHEAP: model(("a", start_node()))}, "keys": [key]})
    file = tmp_path / "scores.csv"
    file.write_text(f"model,q1,q2\n{CHEAP},1,0\nsecret,1,1\n", encoding="utf-8")
    assert assay("train", "mirt", file, "--artifacts", gateway.artifacts).code == 0
    seen = wait_for(lambda: gateway.request("/v1/profile", {}, "app").json().get("models"))
    assert [one["model"] for one in seen] == [CHEAP]
    assert gateway.request("/v1/profile", {"models": ["secret"]}, "app").status == 404

"""What can be checked of the container files without a container engine."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from gateway_plugin.config import load_config
from tests.support.components import ROOT
from tests.support.processes import environment

DEPLOY = ROOT / "deploy"
BIN = Path(sys.executable).parent
DOCKERFILE = (DEPLOY / "Dockerfile").read_text(encoding="utf-8")
MANIFESTS = [DEPLOY / "kubernetes" / name for name in ("gateway.yaml", "triton.yaml")]


def read(path):
    return list(yaml.safe_load_all(path.read_text(encoding="utf-8")))


def succeed(*command):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment()
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def instruction(name):
    """The arguments of the last such instruction, which is in the gateway's stage."""
    return json.loads(re.findall(rf"^{name} (\[.*\])$", DOCKERFILE, re.MULTILINE)[-1])


@pytest.mark.slow
def test_kubernetes_manifests_follow_the_schemas():
    said = succeed(BIN / "kubernetes-validate", "--strict", *MANIFESTS)
    assert said.count("passed for resource") == sum(len(read(path)) for path in MANIFESTS)


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: path.name)
def test_services_select_the_pods_and_name_their_ports(path):
    deployment, *others = read(path)
    pod = deployment["spec"]["template"]
    ports = {port["name"] for port in pod["spec"]["containers"][0]["ports"]}
    services = [one["spec"] for one in others if one["kind"] == "Service"]
    assert services
    for service in services:
        assert service["selector"] == pod["metadata"]["labels"]
        assert {port["targetPort"] for port in service["ports"]} <= ports


@pytest.mark.slow
def test_compose_follows_its_schema_and_names_what_exists():
    path = DEPLOY / "compose.yaml"
    succeed(BIN / "check-jsonschema", "--builtin-schema", "vendor.compose-spec", path)
    [compose] = read(path)
    for service in compose["services"].values():
        for source, *_ in (volume.split(":") for volume in service.get("volumes", ())):
            assert source in compose["volumes"] or (DEPLOY / source).is_dir()
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        if "build" in service:
            assert f" AS {service['build']['target']}\n" in DOCKERFILE

    config = (DEPLOY / "gateway" / "assay.yaml").read_text(encoding="utf-8")
    wanted = set(re.findall(r"_env: (\w+)", config))
    assert wanted == set(compose["services"]["gateway"]["environment"])


@pytest.mark.parametrize("folder", ["gateway", "kubernetes"])
def test_the_shipped_configurations_load_and_have_keys(folder):
    assert load_config(DEPLOY / folder / "assay.yaml").keys


def test_the_image_gets_the_extras_and_the_files_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    extras = re.search(r"/source\[(.*?)\]", DOCKERFILE)[1].split(",")
    assert set(extras) <= project["project"]["optional-dependencies"].keys()
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    kept = (ROOT / ".dockerignore").read_text(encoding="utf-8").split()
    assert {f"!{name}" for name in (*wheel["packages"], *wheel.get("force-include", ()))} <= {*kept}


@pytest.mark.slow
def test_the_images_command_serves_its_health_check_and_the_probes(start_gateway):
    command, *options = instruction("CMD")
    assert (instruction("ENTRYPOINT"), command) == (["assay"], "serve")
    here = {"0.0.0.0": "127.0.0.1", "/etc/assay/assay.yaml": "/dev/null"}
    gateway = start_gateway(None, *(here.get(option, option) for option in options))

    _, *check = instruction("    CMD")
    succeed(sys.executable, *(part.replace("http://127.0.0.1:8080", gateway.url) for part in check))
    [container] = read(MANIFESTS[0])[0]["spec"]["template"]["spec"]["containers"]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert gateway.request(container[probe]["httpGet"]["path"]).status == 200

"""The public surface of the code that is imported, as sets of facts.

A fact is a line of text. An addition only adds facts; a removal or a change loses one.
"""

import contextlib
import enum
import functools
import importlib
import inspect
import json
import pkgutil
import re
import socket
import subprocess
import typing
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import grpc
import typer
from aiohttp import web
from envoy.service.ext_proc.v3 import external_processor_pb2, external_processor_pb2_grpc
from google.protobuf import descriptor_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from prometheus_client.parser import text_string_to_metric_families

import assay.v1
from gateway_plugin.cli import main
from gateway_plugin.config import Config
from tests.support.components import ROOT
from tests.support.gateway import CHEAP, DEAR, Gateway, model
from tests.support.network import call
from tests.support.node import Node
from tests.support.processes import ASSAY, environment

CHAT = {"model": "auto", "messages": [{"role": "user", "content": "What is the capital of Peru?"}]}
ANSWER = {"query": "What is the capital of Peru?", "output": "Lima."}
ROUTES = {
    **dict.fromkeys(("/", "/healthz", "/readyz", "/metrics", "/v1/models", "/dashboard/overview")),
    "/v1/chat/completions": CHAT,
    "/v1/responses": {"model": "auto", "input": "Hello."},
    "/v1/messages": CHAT | {"max_tokens": 9},
    "/v1/route": {"prompt": "Hello."},
    "/v1/score": ANSWER,
    "/v1/score/batch": {"requests": [ANSWER]},
    "/v1/feedback": {"answer": ANSWER, "score": 9},
    "/v1/profile": {},
}
DEPLOYED_IMPORTS = {
    "gateway_plugin.cli": ["main"],
    "gateway_plugin.triton.environment": ["prepare_environment"],
    "gateway_plugin.triton.judges": ["CascadeBackend", "TierBackend"],
    "gateway_plugin.triton.router": ["RouterBackend"],
}
_TRANSPORT_HEADERS = {"connection", "content-length", "date", "server", "transfer-encoding"}


def python_package():
    for module in map(importlib.import_module, ("assay", "assay.litellm")):
        for name in module.__all__:
            yield f"{module.__name__}.{name}"
            for member, function in vars(getattr(module, name)).items():
                if inspect.isfunction(function) and not re.match(r"_[^_]", member):
                    yield from _signature(f"{module.__name__}.{name}.{member}", function)
    error = assay.GatewayError(grpc.StatusCode.NOT_FOUND, "missing")
    yield from (f"assay.GatewayError has {name}" for name in vars(error))
    yield from (f"assay.v1.{found.name}" for found in pkgutil.iter_modules(assay.v1.__path__))


def _signature(name, function):
    parameters = [
        one for one in inspect.signature(function).parameters.values() if one.name[0] != "_"
    ]
    gathering = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    single = [one for one in parameters if one.kind not in gathering]
    required = [one.name for one in single if one.default is one.empty]
    kind = "async" if inspect.iscoroutinefunction(function) else "blocking"
    yield f"{name} is {kind} and requires {required}"
    for place, one in enumerate(parameters):
        where = "" if one.kind is one.KEYWORD_ONLY else f" at {place}"
        default = "" if one.default is one.empty else f" = {one.default!r}"
        yield f"{name}({one.name}{default}), {one.kind.description}{where}"


def command_line(words=()):
    command, name = _command(words), " ".join(("assay", *words))
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    required = [one.opts[0] for one in command.params if one.required and one not in arguments]
    yield f"{name} requires {sum(one.required for one in arguments)} arguments and {required}"
    for one in command.params:
        if one in arguments:
            spellings = [f"argument {arguments.index(one) + 1}"]
        else:
            spellings = [*one.opts, *one.secondary_opts]
        kind, choices = _value_type(one.type_descriptor.annotation)
        many = ", repeatable" * (one.multiple or one.nargs == -1)
        for spelling in spellings:
            yield f"{name} {spelling}: {kind}{many}, default {one.default!s}"
            yield from (f"{name} {spelling} may be {choice}" for choice in choices)
    for word in getattr(command, "commands", ()):
        yield from command_line((*words, word))


def _value_type(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return "choice", typing.get_args(annotation)
    if inner := typing.get_args(annotation):
        return _value_type(inner[0])
    if issubclass(annotation, enum.Enum):
        return "choice", [member.value for member in annotation]
    return annotation.__name__, ()


def _command(words):
    """A command is imported only when it is called, so its application is caught on the way."""
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as called:
        main([*words, "--help"])
    root = typer.main.get_command(called.call_args.args[0])
    return functools.reduce(lambda group, word: group.commands[word], words, root)


def protobuf():
    for found in pkgutil.iter_modules(assay.v1.__path__):
        if not found.name.endswith("_pb2"):
            continue
        module = importlib.import_module(f"assay.v1.{found.name}")
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for service in file.service:
            for method in service.method:
                takes = "stream " * method.client_streaming + method.input_type
                gives = "stream " * method.server_streaming + method.output_type
                yield f"rpc {file.package}.{service.name}/{method.name}({takes}) returns {gives}"
        for message in file.message_type:
            yield from _message(f"{found.name}.{message.name}", message)


def _message(name, message):
    yield f"message {name}"
    for field in message.field:
        kind = field.type_name or field.Type.Name(field.type)
        label = "repeated " * (field.label == field.LABEL_REPEATED)
        if field.HasField("oneof_index"):
            oneof = message.oneof_decl[field.oneof_index].name
            label = "optional " if field.proto3_optional else f"oneof {oneof} "
        yield f"{name}: {label}{kind} {field.name} = {field.number}"
    for nested in message.nested_type:
        yield from _message(f"{name}.{nested.name}", nested)


def configuration():
    schema = Config.model_json_schema()

    def walk(path, node):
        if "default" in node and not isinstance(node["default"], dict):
            default = node["default"]
            yield f"{path} defaults to {sorted(default) if type(default) is list else default!r}"
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        for option in node.get("anyOf", ()):
            yield from walk(path, option)
        if "type" in node:
            yield f"{path}: {node['type']}"
        for value in node.get("enum", [node["const"]] if "const" in node else []):
            yield f"{path} may be {value}"
        if "properties" in node:
            yield f"{path} requires {sorted(node.get('required', ()))}"
        for key, child in node.get("properties", {}).items():
            yield from walk(f"{path}.{key}", child)
        for suffix, child in (("[]", node.get("items")), (".*", node.get("additionalProperties"))):
            if isinstance(child, dict):
                yield from walk(path + suffix, child)

    yield from walk("config", schema)


def deployed_names():
    """Triton's backend module exists only inside Triton, so a mock takes its place."""
    script = (
        "import importlib, json, sys, unittest.mock\n"
        "sys.modules['triton_python_backend_utils'] = unittest.mock.MagicMock()\n"
        "for module, names in json.loads(sys.argv[1]).items():\n"
        "    for name in names:\n"
        "        if callable(getattr(importlib.import_module(module), name, None)):\n"
        "            print(f'{module}:{name}')"
    )
    run = functools.partial(subprocess.run, env=environment(), stdout=subprocess.PIPE, text=True)
    yield from run([ASSAY[0], "-c", script, json.dumps(DEPLOYED_IMPORTS)]).stdout.split()
    if run([*ASSAY, "--help"]).stdout.startswith("Usage: assay"):
        yield "python -m gateway_plugin"
    script = re.search(r'(?m)^assay = "(.+)"', (ROOT / "pyproject.toml").read_text("utf-8"))
    yield f"the assay command is {script[1]}"
    for path in ROOT.glob("model_repository/*/config.pbtxt"):
        blocks = re.findall(r"(?ms)^(input|output) \[(.*?)^\]", path.read_text("utf-8"))
        for side, block in blocks:
            for tensor in re.findall(r"\{(.*?)\}", block):
                yield f"Triton's {path.parent.name} {side}: {' '.join(tensor.split())}"


OFFLINE = {
    section.__name__: section
    for section in (python_package, command_line, protobuf, configuration, deployed_names)
}


@contextlib.contextmanager
def busy_gateway(folder, artifacts):
    """A gateway that has done everything that its metrics count."""
    roles = {"admin": "admin", "eva": "evaluator", "slow": "client"}
    keys = [{"name": name, "key_env": name.upper(), "roles": [roles[name]]} for name in roles]
    keys[2]["requests_per_minute"] = 1
    with Node(_answer) as node, socket.socket() as no_triton:
        no_triton.bind(("127.0.0.1", 0))
        triton = {"endpoints": [f"127.0.0.1:{no_triton.getsockname()[1]}"]}
        config = {
            "models": {
                CHEAP: model(("north", node), ("south", node), like="adder"),
                DEAR: model(("east", node), ("west", node), like="atlas", price=5.0),
            },
            "keys": keys,
            "engines": {"routing": "triton", "triton": triton},
            "judging": {"sample_rate": 1.0, "queue": 1},
            "learning": {"enabled": True, "exploration": 0.0},
            "network": {
                "audits": {"fan_out_share": 0.5},
                "consensus": {"share": 0.5, "quorum": 1, "deadline_seconds": 0.05},
            },
        }
        secrets = {name.upper(): name for name in roles}
        with Gateway(folder, config, "--artifacts", artifacts, **secrets) as gateway:
            gateway.config = config
            _keep_busy(gateway)
            yield gateway


def _answer(_, request):
    if request.path.endswith("/chat/completions"):
        return "It is Lima."
    text = {"type": "text", "text": "Hello."}
    return web.json_response({"output": [], "content": [text], "status": "completed"})


def _keep_busy(gateway):
    def ask(number):
        reply = gateway.chat(f"What is {number} plus 12?", key="admin", stream=number % 2 == 0)
        feedback = {"request_id": reply.headers["x-request-id"], "score": 1}
        gateway.request("/v1/feedback", feedback, "admin")

    call(gateway, "ListAssignments", "eva")
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(ask, range(104)))
    # The queue of one has overflowed by now, and must refuse nothing more.
    gateway.config["judging"]["queue"] = 256
    gateway.reconfigure(gateway.config)
    gateway.request("/v1/score", ANSWER | {"output": ""}, "admin")


def http_routes(gateway):
    for path, body in ROUTES.items():
        reply = gateway.request(path, body, "admin")
        route = f"{'GET' if body is None else 'POST'} {path}"
        yield f"{route} gives {reply.status}, {reply.headers.get_content_type()}"
        if reply.headers.get_content_type() == "application/json" and "dashboard" not in path:
            yield from (f"{route} has {field}" for field in reply.json())


def grpc_services(gateway):
    with grpc.insecure_channel(gateway.address) as channel:
        yield from ProtoReflectionDescriptorDatabase(channel).get_services()


def headers(gateway):
    def chat(body=CHAT, key="admin", **sent):
        return gateway.request("/v1/chat/completions", body, key, sent)

    replies = {"a reply": chat(), "a stream": chat(CHAT | {"stream": True})}
    replies["the page"] = gateway.request("/")
    replies["a rate limit"] = [chat(key="slow") for _ in range(2)][-1]
    yield f"x-api-key gives {chat(key=None, **{'x-api-key': 'admin'}).status}"
    yield f"x-request-id comes back as {chat(**{'x-request-id': 'mine'}).headers['x-request-id']}"
    yield from _envoy_headers(gateway)
    gateway.reconfigure(gateway.config | {"routing": {"shadow": True}})
    replies["a shadowed reply"] = chat(CHAT | {"model": CHEAP})
    for kind, reply in replies.items():
        names = set(map(str.lower, reply.headers)) - _TRANSPORT_HEADERS
        yield from (f"{kind} has {name}" for name in names)


def _envoy_headers(gateway):
    def with_headers(phase, values):
        listed = [{"key": key, "raw_value": value.encode()} for key, value in values.items()]
        return {phase: {"headers": {"headers": listed}}}

    messages = (
        with_headers("request_headers", {":method": "POST", ":path": "/v1/chat/completions"}),
        {"request_body": {"body": json.dumps(CHAT).encode(), "end_of_stream": True}},
        with_headers("response_headers", {":status": "200"}),
    )
    requests = (external_processor_pb2.ProcessingRequest(**fields) for fields in messages)
    with grpc.insecure_channel(gateway.address) as channel:
        process = external_processor_pb2_grpc.ExternalProcessorStub(channel).Process
        for reply in process(requests, metadata=[("authorization", "Bearer admin")], timeout=60):
            phase = reply.WhichOneof("response")
            for one in getattr(reply, phase).response.header_mutation.set_headers:
                yield f"Envoy's {phase} gets {one.header.key}"


def metrics(gateway):
    for family in families(gateway):
        yield f"{family.name} is a {family.type}"
        yield from (f"{one.name}{{{','.join(sorted(one.labels))}}}" for one in family.samples)


def families(gateway):
    text = gateway.request("/metrics", key="admin").body.decode()
    return [one for one in text_string_to_metric_families(text) if one.name.startswith("assay_")]


SERVED = {section.__name__: section for section in (http_routes, grpc_services, headers, metrics)}

"""The API over gRPC, with health checks and reflection."""

import logging
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from gateway_plugin.api.admission import RequestScope
from gateway_plugin.api.method import Context, Method
from gateway_plugin.api.tracing import GrpcSpans
from gateway_plugin.config.server import TlsConfig
from gateway_plugin.errors import InvalidInput
from gateway_plugin.runtime.access import bearer_token
from gateway_plugin.server.gateway import Gateway

if TYPE_CHECKING:
    from gateway_plugin.telemetry.tracing import Tracing

log = logging.getLogger(__name__)


class GrpcServer:
    def __init__(
        self, gateway: Gateway, methods: Sequence[Method], tracing: "Tracing | None"
    ) -> None:
        self._gateway = gateway
        self._server = grpc.aio.server(
            interceptors=[GrpcSpans(tracing)] if tracing else None,
            options=[
                ("grpc.so_reuseport", int(gateway.worker.count > 1)),
                ("grpc.max_receive_message_length", gateway.config.limits.max_body_bytes),
            ],
        )
        services: dict[str, dict[str, Any]] = {}
        for method in methods:
            service = method.descriptor.containing_service.full_name
            services.setdefault(service, {})[method.descriptor.name] = _handler(gateway, method)
        services |= _envoy_service(gateway)
        for service, handlers in services.items():
            generic = grpc.method_handlers_generic_handler(service, handlers)
            self._server.add_generic_rpc_handlers([generic])
        self._services = list(services)
        self._health = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        listed = [*self._services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(listed, self._server)

    async def start(self) -> int:
        """Listen, and return the port."""
        config = self._gateway.config.server
        address = config.address(config.grpc_port)
        try:
            if config.tls:
                port = self._server.add_secure_port(address, _credentials(config.tls))
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise InvalidInput(f"cannot listen on {address}: try another --grpc-port") from error
        await self._server.start()
        for service in ("", *self._services):
            await self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
        return port

    async def stop(self) -> None:
        await self._health.enter_graceful_shutdown()
        await self._server.stop(self._gateway.config.server.drain_seconds)


def _envoy_service(gateway: Gateway) -> dict[str, dict[str, Any]]:
    try:
        from gateway_plugin.api.envoy import processor
    except ModuleNotFoundError as error:
        log.info("Envoy's ext_proc is off, as it needs the `envoy` extra: %s", error)
        return {}
    return {processor.SERVICE: processor.handlers(gateway, token_of)}


def _credentials(tls: TlsConfig) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials(
        [(tls.key.read_bytes(), tls.certificate.read_bytes())],
        tls.client_ca.read_bytes() if tls.client_ca else None,
        require_client_auth=tls.client_ca is not None,
    )


def token_of(context: "grpc.aio.ServicerContext[Any, Any]") -> str:
    for name, value in context.invocation_metadata() or ():
        if name == "authorization":
            return bearer_token(str(value))
    return ""


def _handler(gateway: Gateway, method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
    api = f"grpc:{method.descriptor.name}"
    reply_class = GetMessageClass(method.descriptor.output_type)

    # grpc cancels this coroutine when the caller's deadline passes.
    async def serve(request: Message, context: "grpc.aio.ServicerContext[Any, Any]") -> Message:
        with RequestScope(gateway, api) as visit:
            caller = visit.admit(token_of(context), method.role)
            remaining = context.time_remaining()
            deadline = None if remaining is None else time.monotonic() + remaining
            reply = await method.handle(request, Context(caller, deadline))
            return reply_class(**reply) if isinstance(reply, dict) else reply
        return await context.abort(visit.status.grpc, visit.message)

    return grpc.unary_unary_rpc_method_handler(
        serve,
        request_deserializer=GetMessageClass(method.descriptor.input_type).FromString,
        response_serializer=reply_class.SerializeToString,
    )

"""Puts a span around each request, when the standard OTEL_ variables ask for traces."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import grpc
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

if TYPE_CHECKING:
    from gateway_plugin.api.tracing.spans import Tracing

log = logging.getLogger(__name__)


@contextmanager
def open_tracing() -> Iterator["Tracing | None"]:
    """None when tracing is off. Leaving the block sends the spans that still wait."""
    tracing = _load() if _wanted() else None
    with closing(tracing) if tracing else nullcontext():
        yield tracing


def _wanted() -> bool:
    env = os.environ
    if env.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if exporters := env.get("OTEL_TRACES_EXPORTER"):
        return "otlp" in exporters
    return any(env.get(f"OTEL_EXPORTER_OTLP_{one}") for one in ("ENDPOINT", "TRACES_ENDPOINT"))


def _load() -> "Tracing | None":
    """Clusters set these variables on every pod, so what cannot be honoured is only a warning."""
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", protocol) == "grpc":
        log.warning("traces are off: they go by OTLP over HTTP (port 4318), and not over gRPC")
        return None
    try:
        from gateway_plugin.api.tracing.spans import Tracing
    except ModuleNotFoundError as error:
        log.warning("traces are off, as they need the `otel` extra: %s", error)
        return None
    return Tracing()


def http_spans(tracing: "Tracing") -> Middleware:
    """Only the API's own POST routes are traced: not probes, scrapes or unknown paths."""

    @web.middleware
    async def traced(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.route.method != "POST":
            return await handler(request)
        with tracing.serving(f"POST {request.path}", request.headers) as span:
            response = await handler(request)
            span.set_attribute("http.request.method", "POST")
            span.set_attribute("http.route", request.path)
            span.set_attribute("http.response.status_code", response.status)
            if response.status >= 500:
                tracing.fail(span, response.reason)
            return response

    return traced


class GrpcSpans(grpc.aio.ServerInterceptor):
    """Only Assay's own methods are traced, and all of them are unary."""

    def __init__(self, tracing: "Tracing") -> None:
        self._tracing = tracing

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        handler = await continuation(handler_call_details)
        name = handler_call_details.method.removeprefix("/")
        if handler is None or not name.startswith("assay."):
            return handler

        async def traced(request: Any, context: Any) -> Any:
            with self._tracing.serving(name, dict(context.invocation_metadata())) as span:
                span.set_attribute("rpc.system", "grpc")
                try:
                    return await handler.unary_unary(request, context)
                except grpc.aio.AbortError:
                    self._tracing.fail(span, context.code().name)
                    raise

        return grpc.unary_unary_rpc_method_handler(
            traced, handler.request_deserializer, handler.response_serializer
        )

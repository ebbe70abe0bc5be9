"""The gRPC service that Envoy's ext_proc filter calls, with one stream for each HTTP request."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import grpc
from envoy.service.ext_proc.v3 import external_processor_pb2 as pb

from gateway_plugin.api.admission import RequestScope
from gateway_plugin.api.envoy.addresses import Addresses
from gateway_plugin.api.envoy.messages import Message, refusal
from gateway_plugin.api.envoy.stream import ExtProcStream
from gateway_plugin.api.http.handling import error_response
from gateway_plugin.protocols import CHAT
from gateway_plugin.server.gateway import Gateway

Context = grpc.aio.ServicerContext[Any, Any]

SERVICE: str = pb.DESCRIPTOR.services_by_name["ExternalProcessor"].full_name


def handlers(gateway: Gateway, key_of: Callable[[Context], str]) -> dict[str, Any]:
    addresses = Addresses()

    async def process(_: AsyncIterator[Message], context: Context) -> None:
        message: Message = await context.read()
        if message is grpc.aio.EOF:
            return
        passage = ExtProcStream(gateway, addresses, message)
        with RequestScope(gateway, "envoy") as visit:
            passage.admit(visit, key_of(context))
            try:
                await _converse(passage, message, context)
            finally:
                visit.status = passage.close()
            return
        # A gRPC error would read as Assay being down, and Envoy might let the request through.
        error = error_response(visit, passage.protocol or CHAT)
        headers = {name.lower(): value for name, value in error.headers.items()}
        assert isinstance(error.body, bytes)
        await context.write(
            refusal(error.status, headers | {"x-request-id": passage.id}, error.body)
        )

    return {
        "Process": grpc.stream_stream_rpc_method_handler(
            process, pb.ProcessingRequest.FromString, pb.ProcessingResponse.SerializeToString
        )
    }


async def _converse(passage: ExtProcStream, message: Message, context: Context) -> None:
    # Envoy resets the stream whenever it has no more use for it, even after a whole answer.
    with suppress(asyncio.CancelledError, grpc.aio.InternalError):
        while message is not grpc.aio.EOF:
            for reply in await passage.answer(message):
                await context.write(reply)
            message = await context.read()

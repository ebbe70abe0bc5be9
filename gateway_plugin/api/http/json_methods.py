"""The API's methods over HTTP, as JSON."""

from aiohttp import web
from google.protobuf.message_factory import GetMessageClass

from gateway_plugin.api.admission import RequestScope
from gateway_plugin.api.http.handling import admit, error_response, json_response, read_body
from gateway_plugin.api.http.json_mapping import from_json, to_json
from gateway_plugin.api.method import Context, Method
from gateway_plugin.proxy.request import parse_object
from gateway_plugin.server.gateway import Gateway


def json_route(gateway: Gateway, method: Method, path: str) -> web.RouteDef:
    api = f"http:{method.descriptor.name}"
    request_class = GetMessageClass(method.descriptor.input_type)
    has_dial = "max_quality" in method.descriptor.input_type.fields_by_name

    async def serve(request: web.Request) -> web.Response:
        with RequestScope(gateway, api) as visit:
            caller = admit(gateway, visit, request, method.role)
            fields = parse_object(await read_body(gateway, request))
            if has_dial and fields.get("quality") == "max":
                fields["max_quality"] = bool(fields.pop("quality"))
            reply = await method.handle(from_json(fields, request_class), Context(caller))
            return json_response(reply if isinstance(reply, dict) else to_json(reply))
        return error_response(visit)

    return web.post(path, serve)

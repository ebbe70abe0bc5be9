"""The API's methods over HTTP, in protobuf's JSON mapping with snake_case names."""

from aiohttp import web
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message_factory import GetMessageClass

from gateway_plugin.api.admission import Admission
from gateway_plugin.api.http.handling import admit, error_response, json_response, read_body
from gateway_plugin.api.methods.method import Context, Method
from gateway_plugin.errors import InvalidInput
from gateway_plugin.proxy.request import parse_object


def json_route(admission: Admission, method: Method, path: str) -> web.RouteDef:
    api = f"http:{method.descriptor.name}"
    request_class = GetMessageClass(method.descriptor.input_type)
    has_dial = "max_quality" in method.descriptor.input_type.fields_by_name

    async def serve(request: web.Request) -> web.Response:
        with admission.scope(api) as scope:
            caller = admit(scope, request, method.role)
            fields = parse_object(await read_body(scope, request))
            if has_dial and fields.get("quality") == "max":
                fields["max_quality"] = bool(fields.pop("quality"))
            try:
                message = ParseDict(fields, request_class())
            except ParseError as error:
                raise InvalidInput(str(error)) from error
            reply = await method.handle(message, Context(caller))
            if not isinstance(reply, dict):
                reply = MessageToDict(
                    reply,
                    preserving_proto_field_name=True,
                    always_print_fields_with_no_presence=True,
                )
            return json_response(reply)
        return error_response(scope)

    return web.post(path, serve)

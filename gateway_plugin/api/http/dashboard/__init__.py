"""The built-in page. Its files hold no data, so only the overview asks for a key."""

from collections.abc import Awaitable, Callable
from importlib.resources import files

from aiohttp import web

from gateway_plugin.api.admission import Admission
from gateway_plugin.api.http.handling import admit, error_response, json_response
from gateway_plugin.config.server import Role

_FILES = {
    "/": ("page.html", "text/html"),
    "/dashboard/page.css": ("page.css", "text/css"),
    "/dashboard/page.js": ("page.js", "text/javascript"),
    "/dashboard/icon.svg": ("icon.svg", "image/svg+xml"),
}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def dashboard_routes(
    admission: Admission, overview: Callable[[], Awaitable[object]]
) -> list[web.RouteDef]:
    def file(path: str, name: str, kind: str) -> web.RouteDef:
        body = files(__name__).joinpath(name).read_bytes()

        async def send(_: web.Request) -> web.Response:
            return web.Response(body=body, content_type=kind, charset="utf-8", headers=_HEADERS)

        return web.get(path, send)

    async def state(request: web.Request) -> web.Response:
        with admission.scope("http:dashboard") as scope:
            admit(scope, request, Role.ADMIN)
            response = json_response(await overview())
            response.headers.update(_HEADERS)
            return response
        return error_response(scope)

    pages = [file(path, name, kind) for path, (name, kind) in _FILES.items()]
    return [*pages, web.get("/dashboard/overview", state)]

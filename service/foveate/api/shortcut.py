"""A way past FastAPI's routing and injection, which would nearly double a photo's cost."""

import functools
from collections.abc import Awaitable, Callable

from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from foveate.api import analyze, huggingface, options, rows
from foveate.api.triton import inference

_ROUTES = {
    route.path_regex: (route, options.query_of(route))
    for module in (rows, analyze, huggingface, inference)
    for route in module.router.routes
    if isinstance(route, APIRoute) and route.methods == {"POST"}
}


class Shortcut:
    """Calls the functions of the busiest routes directly."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (route := _route_of(scope["path"])):
            return await self._app(scope, receive, send)
        scope["route"] = route
        response = await _bind(scope["path"], scope["query_string"])(Request(scope))
        return await response(scope, receive, send)


@functools.lru_cache(maxsize=64)
def _route_of(path: str) -> APIRoute | None:
    return next((route for pattern, (route, _) in _ROUTES.items() if pattern.match(path)), None)


@functools.lru_cache(maxsize=64)  # a client sends the same URL again and again
def _bind(path: str, query_string: bytes) -> Callable[[Request], Awaitable[Response]]:
    """Returns the route's function, with the arguments that the URL gives."""
    match = next(filter(None, (pattern.match(path) for pattern in _ROUTES)))
    route, kind = _ROUTES[match.re]
    query = options.parse(kind, options.in_url(query_string))
    return functools.partial(route.endpoint, query=query, **match.groupdict())

"""Serving under a proxy's prefix. Our own code sees paths without it, and FastAPI with it."""

from collections.abc import Iterable

from starlette.types import ASGIApp, Receive, Scope, Send


def stands_apart(prefix: str, routes: Iterable[str]) -> bool:
    """Says whether no route begins as the prefix does, so that it can safely be taken off."""
    return prefix.split("/")[1] not in {route.split("/")[1] for route in routes}


class Removed:
    """Takes the prefix off, for a proxy that leaves it on."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if f"{scope.get('path')}/".startswith(f"{self._prefix}/"):
            scope["path"] = scope["path"].removeprefix(self._prefix) or "/"
        await self._app(scope, receive, send)


class Added:
    """Puts the prefix on, so that redirects, the docs and the OpenAPI document carry it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"], scope["path"] = self._prefix, self._prefix + scope["path"]
        await self._app(scope, receive, send)

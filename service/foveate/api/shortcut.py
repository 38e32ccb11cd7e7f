"""A way past FastAPI's routing and injection, which would nearly double a photo's cost."""

import functools
from typing import Any

from pydantic import ValidationError
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from foveate.api import classify, embed
from foveate.api.schemas import ClassifyQuery, ModelQuery
from foveate.errors import BadParameter, explain

_ROUTES: dict[str, tuple[Any, type[ModelQuery]]] = {
    "/classify": (classify.router.routes[0], ClassifyQuery),
    "/embed": (embed.router.routes[0], ModelQuery),
}


class Shortcut:
    """Calls the functions of the busiest routes directly."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] not in _ROUTES:
            return await self._app(scope, receive, send)
        route, kind = _ROUTES[scope["path"]]
        scope["route"] = route
        query = _parse_query(kind, scope["query_string"])
        response = await route.endpoint(Request(scope, receive), query)
        await response(scope, receive, send)
        return None


@functools.lru_cache(maxsize=64)
def _parse_query(kind: type[ModelQuery], query_string: bytes) -> ModelQuery:
    try:
        return kind.model_validate(dict(QueryParams(query_string)))
    except ValidationError as error:
        raise BadParameter(explain(error.errors())) from None

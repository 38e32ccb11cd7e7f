"""Puts the ASGI application together."""

import html
from pathlib import Path

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from foveate import __version__
from foveate.api import (
    analyze,
    huggingface,
    labels,
    openapi,
    options,
    prefix,
    preview,
    problems,
    rows,
    status,
    stylize,
)
from foveate.api.middleware import RequestMiddleware
from foveate.api.shortcut import Shortcut
from foveate.api.triton import inference, repository
from foveate.errors import BadParameter, explain
from foveate.serving.service import Service

_ROUTES = (rows, analyze, stylize, preview, status, labels, inference, repository, huggingface)
_PAGE = Path(__file__).parent / "page"
_PAGE_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:"}


def create_app(service: Service) -> ASGIApp:
    settings = service.settings
    api = FastAPIOffline(  # FastAPI, with Swagger UI's files in place of a CDN
        title="foveate",
        version=__version__,
        summary="Pictures in; labels, vectors or stylized pictures out.",
        redoc_url=None,
        static_url="/docs/static",
        generate_unique_id_function=lambda route: route.name,  # a generated client's method
        responses=problems.DOCUMENTED,
        # Only so that the docs offer a field for the key: the middleware checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if settings.api_keys else [],
        exception_handlers={
            HTTPException: _routing_problem,
            RequestValidationError: _raise_bad_parameter,
            Exception: _raise_again,
        },
    )
    for module in _ROUTES:
        api.include_router(module.router, dependencies=[Depends(options.check_url)])
    api.add_api_route("/", _page, methods=["GET", "HEAD"], include_in_schema=False)
    api.mount("/page", StaticFiles(directory=_PAGE))
    openapi.complete(api)

    root = settings.root_path.rstrip("/")
    routed = prefix.Added(api, root) if root else api
    app: ASGIApp = RequestMiddleware(Shortcut(routed), service)
    paths = ["/docs", "/page", *(route.path for each in _ROUTES for route in each.router.routes)]
    if root and prefix.stands_apart(root, paths):
        app = prefix.Removed(app, root)
    if settings.cors_origins:
        app = CORSMiddleware(
            app,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=[
                "Retry-After",
                "Server-Timing",
                "X-Request-ID",
                "X-Model",
                "X-Model-Version",
                "X-Model-Digest",
            ],
        )
    return app


def _page(request: Request) -> Response:
    page = (_PAGE / "index.html").read_text("utf-8")
    if root := request.scope.get("root_path"):  # or /PREFIX would need its trailing slash
        page = page.replace("<title>", f'<base href="{html.escape(root)}/">\n  <title>', 1)
    return HTMLResponse(page, headers=_PAGE_POLICY)


async def _routing_problem(request: Request, error: HTTPException) -> Response:
    problem = problems.Problem(
        title=error.detail,
        status=error.status_code,
        code=error.detail.lower().replace(" ", "_"),
        detail=f"{request.method} is not served at this path. The routes are listed at /docs.",
    )
    response = problem.response(
        request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    )
    response.headers.update(error.headers or {})
    return response


async def _raise_bad_parameter(request: Request, error: RequestValidationError) -> Response:
    raise BadParameter(explain({**fault, "loc": fault["loc"][1:]} for fault in error.errors()))


async def _raise_again(request: Request, error: Exception) -> Response:
    """Starlette would answer 500 itself, before the middleware could write the error."""
    raise error

"""Request bodies for the OpenAPI document. FastAPI can't derive those that a route reads itself."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

_REFERENCE = "#/components/schemas/{model}"
_BODIES: list[type[BaseModel]] = []


def takes(
    model: type[BaseModel], required: bool = True, also: dict[str, Any] | None = None
) -> dict[str, Any]:
    """A route's `openapi_extra`. `also` has the other media types that it takes."""
    _BODIES.append(model)
    content = {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}
    return {"requestBody": {"required": required, "content": (also or {}) | content}}


def add_bodies(api: FastAPI) -> None:
    """Makes the document hold the schemas that `takes` refers to."""
    derive = api.openapi

    def document() -> dict[str, Any]:
        _, schemas = models_json_schema(
            [(model, "validation") for model in _BODIES], ref_template=_REFERENCE
        )
        derived = derive()
        derived["components"]["schemas"] |= schemas["$defs"]
        return derived

    api.openapi = document  # type: ignore[method-assign]  # the way that FastAPI's docs give

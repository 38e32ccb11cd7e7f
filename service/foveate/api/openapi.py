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
    """Returns a route's `openapi_extra`. `also` has the other media types that it takes."""
    _BODIES.append(model)
    content = {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}
    return {"requestBody": {"required": required, "content": (also or {}) | content}}


def complete(api: FastAPI) -> None:
    """Makes the document hold the schemas that `takes` refers to."""
    derive = api.openapi

    def document() -> dict[str, Any]:
        _, schemas = models_json_schema(
            [(model, "validation") for model in _BODIES], ref_template=_REFERENCE
        )
        derived = derive()
        derived["components"]["schemas"] |= schemas["$defs"]
        _drop_empty_defaults(derived)
        return derived

    api.openapi = document  # type: ignore[method-assign]  # the way that FastAPI's docs give


def _drop_empty_defaults(document: dict[str, Any]) -> None:
    """A generated client would send each of them, and an empty option is refused."""
    for methods in document["paths"].values():
        for operation in methods.values():
            for parameter in operation.get("parameters", ()):
                if parameter["schema"].get("default") == "":
                    del parameter["schema"]["default"]

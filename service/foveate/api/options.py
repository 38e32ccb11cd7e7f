"""One rule for options, whether they come in the URL, a form or JSON.

An option that was dropped would let the default answer, so every name must be known, and only an
option that is declared as a list may have several values.
"""

import difflib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, ClassVar, TypeVar, get_origin, get_type_hints

from fastapi import Request
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError, model_validator
from pydantic.fields import FieldInfo
from starlette.datastructures import QueryParams

from foveate.errors import BadParameter, explain
from foveate.tasks.base import NoOptions

Query = TypeVar("Query", bound=BaseModel)
Pairs = Iterable[tuple[str, object]]

_MAX_QUOTED = 50
_CHOICES = ("model", "version", "output")  # every other option's type refuses an empty value


class Strict(BaseModel):
    """Reads a JSON object, and refuses an unknown key. A key that is null says nothing."""

    ignored: ClassVar[Collection[str]] = ()
    """Other servers' clients send these keys, which change no result."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: object) -> object:
        if isinstance(given, dict):
            known = cls.__pydantic_fields__  # `model_fields` is a slow property
            for name in given:
                if name not in known and name not in cls.ignored:
                    check_name(name, known)
            return {name: value for name, value in given.items() if value is not None}
        return given


def nearest(name: str, known: Collection[str]) -> str | None:
    matches = difflib.get_close_matches(name[:_MAX_QUOTED].lower(), known, 1)
    return matches[0] if matches else None


def check_name(name: str, known: Collection[str]) -> None:
    if name in known:
        return
    if meant := nearest(name, known):
        advice = f"Did you mean {meant!r}?"
    else:
        advice = f"The options are: {', '.join(known) or 'none'}."
    raise BadParameter(f"There is no option {name[:_MAX_QUOTED]!r} here. {advice}")


def gather(pairs: Pairs, declared: Mapping[str, FieldInfo]) -> dict[str, Any]:
    """Returns each option's value, or its list of values."""
    values: dict[str, Any] = {}
    for name, value in pairs:
        check_name(name, declared)
        annotation = declared[name].annotation
        if isinstance(value, int) and annotation is str:
            value = str(value)  # {"version": 2}
        if get_origin(annotation) is list:
            values.setdefault(name, []).extend(value if isinstance(value, list) else [value])
        elif values.setdefault(name, value) != value:
            raise _two_values(name)
    return values


def parse(kind: type[Query], pairs: Pairs) -> Query:
    try:
        return kind.model_validate(gather(pairs, kind.model_fields))
    except ValidationError as error:
        raise BadParameter(explain(error.errors())) from None


def query_of(route: APIRoute) -> type[BaseModel]:
    """A route declares its options as a parameter named `query`."""
    kind: type[BaseModel] = get_type_hints(route.endpoint).get("query", NoOptions)
    return kind


async def check_url(request: Request) -> None:
    """FastAPI would drop what it does not know. A GET may have extras, as against a cache."""
    scope = request.scope
    if scope["query_string"]:
        pairs = in_url(scope["query_string"])
        if scope["method"] == "POST":
            gather(pairs, query_of(scope["route"]).model_fields)


def in_url(query_string: bytes) -> Pairs:
    """Reads a URL's options. A script's empty variable must not let the default model answer."""
    pairs = QueryParams(query_string).multi_items()
    for name, value in pairs:
        if not value and name in _CHOICES:
            raise BadParameter(f"{name}: it is empty. Give a value, or leave the option out.")
    return pairs


def merge(query: Query, fields: Pairs) -> Query:
    """Adds the options of a body to those of the URL. A blank field says nothing."""
    kind = type(query)
    stated = [(name, value) for name, value in fields if value not in (None, "")]
    if not stated:
        return query
    body = parse(kind, stated)
    added = {name: getattr(body, name) for name in body.model_fields_set}
    for name in added.keys() & query.model_fields_set:
        if getattr(query, name) not in (None, "", [], added[name]):
            raise _two_values(name)
    return query.model_copy(update=added)


def _two_values(name: str) -> BadParameter:
    return BadParameter(f"{name}: the request gives two different values. Send only one.")

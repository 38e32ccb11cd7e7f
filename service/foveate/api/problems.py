"""Errors as RFC 9457 problem documents."""

import json
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from starlette.responses import Response

from foveate.errors import RequestError
from foveate.serving.request_log import brief

MEDIA_TYPE = "application/problem+json"
_TITLES = {status.value: status.phrase for status in HTTPStatus}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}


class Problem(BaseModel):
    """Says why a request was refused. `code` is stable, and `detail` names the cause."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str

    @classmethod
    def of(cls, error: RequestError) -> "Problem":
        title = _TITLES.get(error.status, "Client Closed Request")
        return cls(title=title, status=error.status, code=error.code, detail=brief(error))

    def response(self, path: str) -> Response:
        document = self.model_dump()
        if path.startswith(("/v2", "/hf/")):
            document["error"] = self.detail  # where Triton's and Hugging Face's clients look
        return Response(json.dumps(document), self.status, _HEADERS.get(self.status), MEDIA_TYPE)


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": meaning,
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for statuses, meaning in {"4XX": "Refused", "5XX": "Not now: see `code`"}.items()
}

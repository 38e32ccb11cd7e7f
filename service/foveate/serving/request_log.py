"""Each request's id, its metrics and its line in the log."""

import itertools
import logging
import re
import secrets
import time

from foveate.errors import InternalError, OutOfMemory, Overloaded, RequestError
from foveate.metrics import Metrics
from foveate.serving.registry import ServedModel

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")

log = logging.getLogger(__name__)


class RequestRecord:
    """What is known of one request. Its route fills in the model."""

    model: ServedModel | None = None
    refusal: RequestError | None = None

    def __init__(self, id: str) -> None:
        self.id = id
        self.start = time.monotonic()

    def fail(self, error: Exception) -> RequestError:
        """Returns what to tell the client. Call it while `error` is being handled."""
        if isinstance(error, RequestError):
            # Its traceback holds the upload, and would hold it in a cycle.
            self.refusal = type(error)(str(error))
        elif isinstance(error, MemoryError):
            self.refusal = OutOfMemory("The service is out of memory. Send the request again.")
        else:
            log.exception("Unhandled error", extra={"request_id": self.id})
            self.refusal = InternalError(f"The service has a bug. Its log has more, at {self.id}.")
        return self.refusal


class RequestLog:
    def __init__(self, metrics: Metrics, log_all: bool) -> None:
        self._metrics = metrics
        self._log_all = log_all
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count())

    def begin(self, given_id: bytes) -> RequestRecord:
        usable = given_id and _REQUEST_ID.fullmatch(given_id)
        return RequestRecord(given_id.decode() if usable else next(self._ids))

    def end(self, record: RequestRecord, method: str, route: str, status: int) -> None:
        """`route` is a pattern, never a path: no label takes a value from a client."""
        seconds, model, refusal = time.monotonic() - record.start, record.model, record.refusal
        self._metrics.requests(route, model.name if model else "", status).inc()
        self._metrics.request_seconds(route).observe(seconds)
        # Logging each refusal of an overload would add to it.
        if self._log_all or (refusal and not isinstance(refusal, Overloaded)):
            line = f"{method} {route} {status} {seconds * 1000:.1f} ms {refusal or ''}"
            level = logging.ERROR if isinstance(refusal, OutOfMemory) else logging.INFO
            log.log(level, "%s", line.rstrip(), extra={"request_id": record.id})

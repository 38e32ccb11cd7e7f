"""Each request's id, its metrics, its trace and its line in the log."""

import itertools
import json
import logging
import os
import re
import secrets
import time
from typing import TYPE_CHECKING

from foveate.errors import InternalError, OutOfMemory, Overloaded, RequestError
from foveate.images.faults import is_shortage
from foveate.lifecycle.leases import ResolvedModels
from foveate.monitoring.metrics import Metrics
from foveate.serving.inference import InferRequest, InferResult
from foveate.tasks.classify import Classify

if TYPE_CHECKING:
    from foveate.serving.tracing import Trace, Tracer

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_MAX_DETAIL_BYTES = 900  # an error body may hold the detail twice, and stays under 2 KB
_TRACE_VARIABLES = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
)

log = logging.getLogger(__name__)


def brief(error: RequestError) -> str:
    """Cuts its message to a length that does not depend on what a client sent."""
    text = str(error)[:_MAX_DETAIL_BYTES]
    while len(json.dumps(text)) > _MAX_DETAIL_BYTES:
        text = f"{text[: len(text) * 7 // 8]}..."
    return text


class RequestRecord:
    """Gathers what the log, the metrics and the trace will say of one request."""

    refusal: RequestError | None = None
    trace: "Trace | None" = None
    views = boxes = predictions = 0
    _last: tuple[InferRequest, InferResult] | None = None

    def __init__(self, id: str) -> None:
        self.id = id
        self.resolved = ResolvedModels()
        self.start = time.monotonic()

    @property
    def log_fields(self) -> dict[str, str]:
        return {"request_id": self.id} | (self.trace.log_fields if self.trace else {})

    def note(self, request: InferRequest, result: InferResult) -> None:
        self._last = request, result
        self.views += len(result.outputs)
        self.boxes += len(result.boxes)

    def describe_answer(self) -> dict[str, str | float]:
        """Says who answered and, for a request of one view, with what."""
        if not (models := self.resolved.last):
            return {}
        facts: dict[str, str | float] = {
            "model": ",".join(model.name for model in models),
            "version": ",".join(model.version for model in models),
        }
        if self.views == 1 and self._last:
            request, result = self._last
            for selection, output in zip(request.selections[0], result.outputs[0], strict=True):
                head = models[0].signature.heads[selection.head]
                if isinstance(head, Classify) and (best := head.best(output)):
                    return facts | {"label": best[0], "score": round(best[1], 4)}
        return facts

    def span_attributes(self) -> dict[str, str | float]:
        if not (facts := self.describe_answer()):
            return {}
        named = {name: facts[name] for name in ("model", "version")}
        return named | {"views": self.views, "boxes": self.boxes}

    def fail(self, error: Exception) -> RequestError:
        """Returns what to tell the client. Call it while `error` is being handled."""
        if isinstance(error, RequestError):
            # Its traceback holds the upload, and would hold it in a cycle.
            self.refusal = type(error)(brief(error))
        elif is_shortage(error):
            self.refusal = OutOfMemory("The service is out of memory. Send the request again.")
        else:
            log.exception("Unhandled error", extra=self.log_fields)
            self.refusal = InternalError(f"The service has a bug. Its log has more, at {self.id}.")
        return self.refusal


class RequestLog:
    def __init__(self, metrics: Metrics, log_all: bool) -> None:
        self._metrics = metrics
        self._log_all = log_all
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count())
        self.tracer = _start_tracer()

    def begin(self, given_id: bytes) -> RequestRecord:
        usable = given_id and _REQUEST_ID.fullmatch(given_id)
        return RequestRecord(given_id.decode() if usable else next(self._ids))

    def end(self, record: RequestRecord, method: str, route: str, status: int) -> None:
        """`route` is a pattern, never a path: no label takes a value from a client."""
        record.resolved.release()
        seconds, refusal = time.monotonic() - record.start, record.refusal
        self._metrics.requests(route, record.resolved.name, status).inc()
        self._metrics.request_seconds(route).observe(seconds)
        for model in record.resolved.last:
            self._metrics.model_requests(model.name, model.version, status).inc()
            if not refusal:  # quick refusals would make an overloaded model look fast
                self._metrics.model_seconds(model.name, model.version).observe(seconds)
        if record.trace:
            record.trace.end(method, route, status, refusal, record.span_attributes())
        # Logging each refusal of an overload would add to it.
        if self._log_all or (refusal and not isinstance(refusal, Overloaded)):
            facts = record.describe_answer()
            shown = [
                f"{name}={json.dumps(fact, ensure_ascii=False)}" for name, fact in facts.items()
            ]
            line = f"{method} {route} {status} {seconds * 1000:.1f} ms {refusal or ' '.join(shown)}"
            level = logging.ERROR if isinstance(refusal, OutOfMemory) else logging.INFO
            log.log(level, "%s", line.rstrip(), extra=record.log_fields | facts)


def _start_tracer() -> "Tracer | None":
    if (
        not any(map(os.environ.get, _TRACE_VARIABLES))
        or os.environ.get("OTEL_TRACES_EXPORTER") == "none"
        or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    ):
        return None
    # Only warnings, since a cluster may set these variables for every program in it.
    try:
        from foveate.serving.tracing import Tracer

        return Tracer()
    except ImportError:
        log.warning("Traces are off. Run `pip install '.[otel]'` in the foveate checkout")
    except (LookupError, ValueError) as error:
        log.warning("Traces are off: %s. See the OTEL_* variables", error)
    return None

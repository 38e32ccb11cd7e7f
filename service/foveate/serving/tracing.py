"""OpenTelemetry traces: a span for each request, and under it one for each stage.

This is imported only where the OTEL_* variables ask for traces.
"""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from importlib.metadata import entry_points

from opentelemetry import propagate, trace
from opentelemetry.sdk.resources import (
    SERVICE_NAME,
    SERVICE_VERSION,
    OTELResourceDetector,
    Resource,
)
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

from foveate import __version__
from foveate.errors import RequestError
from foveate.monitoring.metrics import STAGES

_MAX_PICTURES = 32  # or one large batch would fill the exporter's queue
_FLUSH_SECONDS = 2
_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


class Trace:
    """Holds one request's span."""

    def __init__(self, span: trace.Span) -> None:
        self.span = span
        self.pictures = 0
        ids = span.get_span_context()
        self.log_fields = {"trace_id": f"{ids.trace_id:032x}", "span_id": f"{ids.span_id:016x}"}

    def end(
        self,
        method: str,
        route: str,
        status: int,
        refusal: RequestError | None,
        answer: Mapping[str, str | float],
    ) -> None:
        span = self.span
        if method == "gRPC":
            span.update_name(route[1:])
            span.set_attributes({"rpc.system.name": "grpc", "rpc.method": route[1:]})
        else:
            span.update_name(f"{method} {route}")
            span.set_attributes({"http.request.method": method, "http.route": route})
            span.set_attribute("http.response.status_code", status)
        span.set_attributes({f"foveate.{name}": fact for name, fact in answer.items()})
        if refusal:
            span.set_attribute("error.type", refusal.code)
        if status >= 500:  # by OpenTelemetry's conventions, a client's fault is no server's error
            span.set_status(trace.StatusCode.ERROR, str(refusal))
        span.end()


_current: ContextVar[Trace] = ContextVar("trace")


class Tracer:
    """Makes one front end's spans. A thread sends them, so no request waits for a collector."""

    def __init__(self) -> None:
        ours = Resource.create({SERVICE_NAME: "foveate", SERVICE_VERSION: __version__})
        # Not the global provider, with which FastAPI would trace each request a second time.
        self._provider = TracerProvider(
            resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False
        )
        for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(","):
            self._provider.add_span_processor(BatchSpanProcessor(_exporter(name.strip())))
        self._tracer = self._provider.get_tracer("foveate", __version__)

    def begin(self, request_id: str, headers: Mapping[str, str]) -> Trace:
        """Continues the caller's trace, if the headers name one."""
        span = self._tracer.start_span(
            "request",
            propagate.extract(headers),
            trace.SpanKind.SERVER,
            {"foveate.request_id": request_id},
        )
        _current.set(current := Trace(span))
        return current

    def add_stages(self, stage_seconds: Sequence[float]) -> None:
        """A worker reports only how long each stage took, so they are laid end to end up to now."""
        current = _current.get(None)
        if not current or current.pictures == _MAX_PICTURES or not current.span.is_recording():
            return
        current.pictures += 1
        parent = trace.set_span_in_context(current.span)
        lengths = [int(seconds * 1e9) for seconds in stage_seconds]
        start = time.time_ns() - sum(lengths)
        for stage, length in zip(STAGES, lengths, strict=True):
            self._tracer.start_span(stage, parent, start_time=start).end(start + length)
            start += length

    def close(self) -> None:
        """Sends the last spans. The exporter would retry a dead collector for far longer."""
        sending = threading.Thread(target=self._provider.shutdown, daemon=True)
        sending.start()
        sending.join(_FLUSH_SECONDS)


def _exporter(name: str) -> SpanExporter:
    if name == "otlp":
        protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
        protocol = protocol or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
        name = _OTLP_EXPORTERS.get(protocol, protocol)
    for entry in entry_points(group="opentelemetry_traces_exporter", name=name):
        exporter: SpanExporter = entry.load()()
        return exporter
    raise LookupError(f"OpenTelemetry's exporter {name!r} is not installed")

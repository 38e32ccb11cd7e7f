"""What a program can rely on, read off whichever foveate is imported.

`python -m tests.release.surface > tests/release/surface.json`, run at a release, records it.
"""

import inspect
import json
import pkgutil
import tempfile
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from foveate import errors
from foveate.cli import build_parser
from foveate.settings import Settings
from tests.support.pictures import JPEG
from tests.support.server import Server

CLIENT_METHODS = (
    "classify", "embed", "analyze", "stylize", "classify_many", "embed_many", "analyze_many",
    "stylize_many", "models", "close",
)  # fmt: skip
FORMAT_1 = Path(__file__).with_name("format_1")
REQUESTS = {
    "GET /models": {},
    "GET /healthz": {},
    "GET /readyz": {},
    "GET /v2": {},
    "GET /v2/models/quadrants": {},
    "GET /v2/models/quadrants/config": {},
    "GET /v2/models/quadrants/versions/1/ready": {},
    "POST /v2/repository/index": {},
    "POST /classify": {"content": JPEG},
    "POST /classify?model=absent": {"content": JPEG},
    "POST /classify/batch": {"files": [("f", JPEG), ("f", b"no picture")]},
}


def parameters(value):
    """Each one's name, with "=" after it if it may be left out."""
    found = inspect.signature(value).parameters.values()
    return [each.name + "=" * (each.default is not each.empty) for each in found]


def python_names():
    """Those that docs/clients.md shows, each with its parameters."""
    refusals = [name for name, value in vars(errors).items() if hasattr(value, "code")]
    calls = ["start", "Client", "AsyncClient"]
    calls += [f"{client}.{method}" for client in calls[1:] for method in CLIENT_METHODS]
    names = {f"foveate.errors:{name}": [] for name in refusals}
    names |= {"foveate.client:Unreachable": []}
    return names | {f"foveate:{c}": parameters(pkgutil.resolve_name(f"foveate:{c}")) for c in calls}


def flags():
    (commands,) = build_parser()._subparsers._group_actions
    return sorted(
        f"{name} {flag}"
        for name, parser in commands.choices.items()
        for flag in parser._option_string_actions
    )


def settings():
    """The defaults, but for folders, which depend on the user."""
    fields = Settings.model_fields.items()
    return sorted(f"{n}={'' if isinstance(f.default, Path) else f.default}" for n, f in fields)


def fields_of(value, path):
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, f"{path}[]")}
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields_of(item, f"{path}.{key}")}
    return {f"{path}: {type(value).__name__}"}


def service(server):
    """Routes, reply fields and metrics."""
    paths = server.http.get("/openapi.json").json()["paths"]
    found = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    for request, body in REQUESTS.items():
        reply = server.http.request(*request.split(), **body)
        found |= fields_of(reply.json(), f"{request} {reply.status_code} ")
    for family in text_string_to_metric_families(server.http.get("/metrics").text):
        found |= {f"{each.name}{{{','.join(sorted(each.labels))}}}" for each in family.samples}
    return sorted(found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache, Server(models=FORMAT_1, cache=cache) as running:
        running.wait_until_ready()
        surface = {"python": python_names(), "flags": flags(), "settings": settings()}
        surface |= {"service": service(running), "answer": running.classify(JPEG, top_k=13).json()}
    print(json.dumps(surface, indent=0))

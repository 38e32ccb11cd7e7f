import json

import pytest

from foveate.api.problems import Problem
from foveate.commands.serve import warn_if_open
from foveate.errors import RequestError
from foveate.settings import Settings
from tests.support.pictures import JPEG
from tests.support.server import problem, status_of, wait_for


def test_keys_guard_all_but_health_metrics_docs_and_the_page(guarded):
    server = guarded
    for path in (
        "/healthz",
        "/readyz",
        "/metrics",
        "/docs",
        "/docs/static/swagger-ui.css",
        "/openapi.json",
        "/",
        "/v2/health/live",
    ):
        assert server.http.get(path).status_code == 200
    for path in ("/models", "/v2", "/v2/models/quadrants", "/nope", "/hf/quadrants", "/docs-x"):
        assert problem(server.http.get(path)) == (401, "unauthorized")
    assert status_of(server.begin(b"", length=10**6)) == 401  # with no body sent

    def status(authorization):
        headers = {"Authorization": authorization}
        return server.http.post("/classify", content=JPEG, headers=headers).status_code

    for key in ("first-key", "second-key", "the third key"):
        assert status(f"Bearer {key}") == 200
    for wrong in ("Bearer first-ke", "Basic first-key", "Bearer", "Bearer the"):
        assert status(wrong) == 401
    assert "first-ke" not in server.log


def test_a_scrape_needs_a_key_to_see_labels_and_scores(guarded, server):
    def scrape(service, key=None):
        reply = service.http.get("/metrics", headers={"Authorization": key} if key else {})
        assert reply.status_code == 200 and "foveate_requests_total" in reply.text
        return ["foveate_predictions" in reply.text, "foveate_best_score" in reply.text]

    for service in (guarded, server):
        service.http.post("/classify", content=JPEG, headers={"Authorization": "Bearer first-key"})
    wait_for(lambda: all(scrape(guarded, "Bearer second-key")) and all(scrape(server)))
    assert not any(scrape(guarded) + scrape(guarded, "Bearer wrong") + scrape(guarded, "first-key"))


@pytest.mark.parametrize(
    ("address", "variable", "words"),
    [
        ("0.0.0.0", "OTHER", "Set FOVEATE_API_KEYS"),
        ("::", "FOVEATE_API_KEY", "FOVEATE_API_KEY is set, but only clients read it"),
        ("0.0.0.0", "FOVEATE_API_KEYS", ""),
        ("127.0.0.1", "FOVEATE_API_KEY", ""),
    ],
)
def test_the_log_warns_of_an_open_service(monkeypatch, caplog, address, variable, words):
    monkeypatch.setenv(variable, "secret")
    warn_if_open(Settings(), address)
    assert words in caplog.text and bool(caplog.text) == bool(words)
    assert "secret" not in caplog.text


def test_json_logs_carry_the_request_id(guarded):
    server, headers = guarded, {"X-Request-ID": "a-1", "Authorization": "Bearer first-key"}
    reply = server.http.post("/classify", content=b"%PDF secret", headers=headers)
    assert reply.headers["x-request-id"] == "a-1"
    server.wait_for_log("a-1")
    entries = [json.loads(line) for line in server.log.splitlines()]
    (entry,) = (entry for entry in entries if entry.get("request_id") == "a-1")
    assert "415" in entry["message"]
    assert "secret" not in server.log


def test_an_odd_request_id_is_replaced(server):
    replies = [server.http.get("/healthz", headers={"X-Request-ID": "<b> x"}) for _ in range(2)]
    first, second = (reply.headers["x-request-id"] for reply in replies)
    assert first != second
    assert "<" not in first


def test_a_client_cannot_forge_a_log_line(server):
    server.classify(JPEG, model="x\n2020-01-01 ERROR forged\x1b[31m")
    assert "forged" in server.log
    assert "\n2020-01-01" not in server.log
    assert "\x1b" not in server.log


def test_cors_origins(guarded):
    def allowed(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        reply = guarded.http.options("/classify", headers=headers)
        return reply.headers.get("access-control-allow-origin")

    assert allowed("https://app.example") == "https://app.example"
    assert allowed("https://other.example") is None


def test_a_long_message_is_cut_to_keep_an_error_under_2_kb():
    for text in ("x" * 10**5, "\N{DOG}" * 10**5, "\0" * 10**5):
        body = Problem.of(RequestError(f"The cause: {text}")).response("/v2").body
        assert len(body) < 2000
        assert json.loads(body)["error"].startswith(f"The cause: {text[:30]}")


def test_latency_is_counted_by_model_and_version(full_server):
    def count(version):
        name = "foveate_model_request_duration_seconds_count"
        return full_server.metric(name, model="pair", version=version)

    before = count("1"), count("2")
    full_server.classify(JPEG, model="pair")
    full_server.classify(b"%PDF", model="pair")
    assert (count("1"), count("2")) == (before[0], before[1] + 1)

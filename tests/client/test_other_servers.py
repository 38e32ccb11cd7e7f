"""Replies that today's service does not give: a newer one's and a proxy's."""

import json
import os
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import foveate
from foveate import errors
from foveate.client import Unreachable

SCORES = [{"index": 1, "label": "a", "score": 0.7}, {"index": 0, "label": "b", "score": 0.3}]
LABELLED = (200, {}, json.dumps({"model": "m", "version": "1", "predictions": SCORES}))


def problem(status, code, retry_after="0"):
    headers = {"Content-Type": "application/problem+json", "Retry-After": retry_after}
    return status, headers, json.dumps({"code": code, "detail": "Why."})


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer()

    def answer(self):
        self.server.times.append(time.time())
        status, headers, body = self.server.replies.pop(0)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def scripted():
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.times = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with foveate.Client(f"127.0.0.1:{server.server_port}", timeout=60) as server.client:
            yield server
        server.shutdown()


def test_a_file_that_is_rewritten_during_its_upload_is_sent_again_whole(scripted, tmp_path):
    (path := tmp_path / "frame").write_bytes(b"a" * 40_000_000)  # more than a socket holds
    os.utime(path, (0, 0))
    whole_bodies = []

    class Rewriting(Scripted):
        def do_POST(self):
            size, start = int(self.headers["Content-Length"]), self.rfile.read(1)
            if start == b"a":
                with path.open("r+b") as file:
                    file.write(b"b" * size)
            if len(body := start + self.rfile.read(size - 1)) == size:
                whole_bodies.append(body)
                self.answer()

    scripted.RequestHandlerClass, scripted.replies = Rewriting, [LABELLED]
    assert scripted.client.classify(path).model == "m"
    assert [body.count(b"b") for body in whole_bodies] == [40_000_000]


def test_retry_after_is_obeyed_as_a_date_and_as_seconds(scripted):
    date = int(time.time()) + 3
    busy = [(429, {"Retry-After": formatdate(date, usegmt=True)}, ""), problem(503, "x", "2")]
    scripted.replies = [*busy, LABELLED]
    assert scripted.client.classify(b"x").model == "m"
    _, second, third = scripted.times
    assert second > date - 0.01 and third - second > 1.99


@pytest.mark.parametrize(
    ("reply", "kind", "code"),
    [
        (problem(503, "overloaded", "3600"), errors.Overloaded, "overloaded"),
        (problem(503, "model_failed"), errors.ModelFailed, "model_failed"),
        (problem(409, "from_the_future"), errors.RequestError, "from_the_future"),
        ((502, {}, "<h1>Bad Gateway</h1>"), errors.RequestError, "http_error"),
    ],
)
def test_what_waiting_would_not_cure_is_raised_at_once(scripted, reply, kind, code):
    scripted.replies = [reply]
    with pytest.raises(kind) as caught:
        scripted.client.classify(b"x")
    assert (type(caught.value), caught.value.status, caught.value.code) == (kind, reply[0], code)


@pytest.mark.parametrize("task", ["classify", "embed", "stylize"])
def test_a_login_page_is_no_answer(scripted, task):
    scripted.replies = [(200, {"Content-Type": "text/html"}, "<h1>Sign in</h1>")]
    with pytest.raises(Unreachable, match="does not answer as foveate"):
        getattr(scripted.client, task)(b"x")

"""A stand-in for huggingface.co on loopback."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def hub(files, cache, halfway=None):
    """Serves `files` by repository and name, and gives the variables that lead a client here.

    In place of a file's bytes, a status and the hub's error code make a refusal.
    `halfway` is called in the middle of each download.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            repo, _, rest = self.path.strip("/").partition("/resolve/")
            revision, _, name = rest.partition("/")
            data = files.get(f"{repo}/{name}")
            status, code = data if isinstance(data, tuple) else (200 if data else 403, None)
            data = data if status == 200 else None
            self.send_response(status)
            if code:
                self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", revision if len(revision) == 40 else "0" * 40)
            self.send_header("ETag", hashlib.sha256(data or b"").hexdigest())
            self.send_header("Content-Length", str(len(data or b"")))
            self.end_headers()
            return data or b""

        def do_GET(self):
            data = self.do_HEAD()
            self.wfile.write(data[: len(data) // 2])
            if halfway and data:
                halfway()
            self.wfile.write(data[len(data) // 2 :])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "HF_HUB_CACHE": str(cache),
                "HF_HUB_OFFLINE": "0",
                "NO_PROXY": "127.0.0.1",
            }
        finally:
            server.shutdown()

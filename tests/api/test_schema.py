import subprocess
import sys

import pytest


def test_the_docs_offer_a_file_to_upload(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    for route in ("/classify", "/stylize"):
        form = paths[route]["post"]["requestBody"]["content"]["multipart/form-data"]
        assert form["schema"]["properties"]["file"] == {"type": "string", "format": "binary"}


def test_schemathesis_finds_no_5xx(server, tmp_path):
    pytest.importorskip("schemathesis")
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "quadrants"\n')
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--checks", checks, "--max-examples", "30", "--seed", "1"]
    subprocess.run([*command, *options], cwd=tmp_path, check=True)

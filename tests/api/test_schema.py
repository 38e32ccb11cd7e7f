import base64
import io
import json
import subprocess
import sys

import pytest

from tests.support.pictures import JPEG


def test_the_docs_offer_a_file_to_upload(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    for route in ("/classify", "/stylize"):
        form = paths[route]["post"]["requestBody"]["content"]["multipart/form-data"]
        assert form["schema"]["properties"]["file"] == {"type": "string", "format": "binary"}


def test_a_generated_client_uploads_pictures(full_server, tmp_path, monkeypatch):
    pytest.importorskip("openapi_python_client")
    as_bytes = {"image/jpeg": "application/octet-stream"}  # this generator knows no image type
    config = {"post_hooks": [], "content_type_overrides": as_bytes}
    (tmp_path / "config.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"]
    options = ["--meta=none", "--config=config.json", f"--url={full_server.url}/openapi.json"]
    subprocess.run([*command, *options], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    from foveate_client import Client
    from foveate_client import models as made
    from foveate_client.api.open_inference_protocol import infer
    from foveate_client.api.pictures import classify, classify_batch, embed, stylize
    from foveate_client.types import File

    def file(data=JPEG):
        return File(io.BytesIO(data), "photo.jpg")

    text = base64.b64encode(JPEG).decode()
    best = full_server.classify(JPEG).json()["predictions"][0]["label"]
    with Client(full_server.url, raise_on_unexpected_status=True) as client:
        for body in (
            file(),
            made.ClassifyFilesPictureForm(file()),
            made.ClassifyJsonPictureJson(text),
        ):
            (prediction,) = classify.sync(client=client, body=body, top_k=1).predictions
            assert prediction.label == best
        assert classify.sync(client=client, body=file(b"%PDF")).code == "unsupported_media"
        files = made.ClassifyBatchPicturesForm([file(), file(b"%PDF")])
        good, bad = classify_batch.sync(client=client, body=files).results
        assert (good.predictions[0].label, bad.error.status) == (best, 415)
        assert len(embed.sync(client=client, body=file()).embedding) == 13
        assert stylize.sync(client=client, body=file()).payload.read(2) == JPEG[:2]
        request = made.InferRequest([made.InputTensor("image", "BYTES", [1], data=[text])])
        assert infer.sync("quadrants", client=client, body=request).outputs[0].shape == [1, 13]


def test_schemathesis_finds_no_5xx(server, tmp_path):
    pytest.importorskip("schemathesis")
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "quadrants"\n')
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--checks", checks, "--max-examples", "30", "--seed", "1"]
    subprocess.run([*command, *options], cwd=tmp_path, check=True)

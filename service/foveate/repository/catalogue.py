"""The models that foveate knows by name, and their download."""

import hashlib
import json
from pathlib import Path

import huggingface_hub
import onnx
import safetensors.numpy

from foveate.errors import SetupError, one_line
from foveate.repository.graph import files
from foveate.repository.graph.resnet import build_resnet
from foveate.repository.labels import labels_from_json
from foveate.repository.manifest import Manifest, Source
from foveate.repository.store import CATALOGUE, MANIFEST


def fetch(name: str) -> tuple[Manifest, onnx.ModelProto, list[str]]:
    manifest = Manifest.read(CATALOGUE.folder / name / MANIFEST)
    source = manifest.source
    assert source and source.file, "a catalogue entry names its weights"
    weights = download(source, source.file)
    with weights.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if source.sha256 not in (None, digest):
        raise SetupError(
            f"{source.repo}/{source.file} has SHA-256 {digest}, not {source.sha256}. "
            f"Delete {weights.resolve()} and try again."
        )
    if source.file.endswith(".onnx"):
        return manifest, files.read(weights), []
    config = json.loads(download(source, "config.json").read_bytes())
    graph = build_resnet(config, safetensors.numpy.load_file(weights))
    return manifest, graph, labels_from_json(config)


def download(source: Source, file: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(source.repo, file, revision=source.revision))
    except Exception as error:  # the hub's client, its HTTP library and the disk all raise
        cause = one_line(error.__cause__ or error)
        raise SetupError(f"Can't download {file} of {source.repo}: {cause}") from None

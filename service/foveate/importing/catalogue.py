"""The models that foveate knows by name, and their download."""

import hashlib
import json
from http import HTTPStatus
from pathlib import Path

import huggingface_hub
import onnx
import safetensors.numpy
from huggingface_hub import errors as hub

from foveate.errors import SetupError, one_line
from foveate.importing.graph.dinov2 import build_dinov2
from foveate.importing.graph.resnet import build_resnet
from foveate.repository.graph import files
from foveate.repository.labels import labels_from_json
from foveate.repository.manifest import Manifest, Source
from foveate.repository.store import CATALOGUE
from foveate.repository.versions import MANIFEST

_LOG_IN = "set HF_TOKEN to a valid token that may read it"


def fetch(name: str) -> tuple[Manifest, onnx.ModelProto, list[str]]:
    """Downloads a model, and returns its manifest, its graph and any labels."""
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
    manifest = manifest.model_copy(update={"source": source.model_copy(update={"sha256": digest})})
    if source.file.endswith(".onnx"):
        return manifest, files.read(weights), []
    config = json.loads(download(source, "config.json").read_bytes())
    tensors = safetensors.numpy.load_file(weights)
    if config["model_type"] == "dinov2":
        assert manifest.input.size, "an embedder takes one size"
        return manifest, build_dinov2(config, tensors, manifest.input.size), []
    return manifest, build_resnet(config, tensors), labels_from_json(config)


def download(source: Source, file: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(source.repo, file, revision=source.revision))
    except Exception as error:  # the hub's client, its HTTP library and the disk all raise
        raise SetupError(f"Can't download {file} of {source.repo}: {_why(error)}") from None


def _why(error: BaseException) -> str:
    """Words the cause and the cure. The hub's client reports many refusals as a cache miss."""
    missed_cache = isinstance(error, hub.LocalEntryNotFoundError)
    cause = (error.__cause__ or error) if missed_cache else error
    status = cause.response.status_code if isinstance(cause, hub.HfHubHTTPError) else None
    if isinstance(cause, hub.GatedRepoError):
        return f"the model is gated. Accept its terms on its page at huggingface.co, and {_LOG_IN}."
    if isinstance(cause, hub.RepositoryNotFoundError):  # the hub does not let strangers tell which
        return f"there is no such model, or it is private. Check the name, or {_LOG_IN}."
    if isinstance(cause, hub.RevisionNotFoundError):
        return "the model has no such revision. Check its branches and tags on its page."
    if isinstance(cause, hub.RemoteEntryNotFoundError):
        return "the model has no such file. Download its weights, and add them by their path."
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"access is refused (HTTP {status}). Check any proxy, and {_LOG_IN}."
    if status:
        return f"the hub answers with HTTP {status}. Try again later."
    if missed_cache and huggingface_hub.constants.HF_HUB_OFFLINE:
        return (
            "it is not in the cache, and HF_HUB_OFFLINE is set. Unset that, or copy the cache in."
        )
    if missed_cache:
        return (
            f"the hub can't be reached ({one_line(cause)}). Check the network, HTTPS_PROXY and "
            "HF_ENDPOINT, or copy a models folder from another host."
        )
    return one_line(error.__cause__ or error)

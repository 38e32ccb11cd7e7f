"""Tells which kind of source the user has named, and gets its graph."""

import re
import zipfile
from pathlib import Path

import onnx

from foveate.errors import SetupError
from foveate.importing.sources import triton
from foveate.importing.sources.findings import Findings
from foveate.importing.sources.onnx_file import read_onnx, tidy
from foveate.repository.manifest import Source
from foveate.repository.store import CATALOGUE
from foveate.system.folders import refuse_url

PYTORCH_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".tar", ".pt2", ".torchscript")
_OTHER_FORMATS = {
    (".h5", ".hdf5", ".keras"): "a Keras model. Export it with model.export(format='onnx')",
    (".pb", ".tflite"): "a TensorFlow model. Convert it to ONNX with tf2onnx",
    (".engine", ".plan", ".trt"): "a TensorRT engine. Add the ONNX file that it was built from",
    (".mlmodel", ".mlpackage"): "a Core ML model. Export the original to ONNX",
    (".caffemodel",): "a Caffe model. Convert it to ONNX",
    (".mar",): "a TorchServe archive, whose handler says in code how pictures are prepared. "
    "Unzip it, and add the weights or the ONNX file that it holds",
}
_ON_THE_HUB = re.compile(r"(?:https?://(?:huggingface|hf)\.co/|hf://)([\w.-]+/[\w.-]+)/?")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class NeedsPyTorch(SetupError):
    """The source can be read only in an environment that has the `export` extra."""


def refuse_address(source: str) -> None:
    if hub := _ON_THE_HUB.fullmatch(source):
        raise SetupError(f"{source} is a URL. Name a model on huggingface.co as hf:{hub[1]}")
    refuse_url(source)


def read_source(source: str, found: Findings) -> tuple[onnx.ModelProto, Source | None]:
    """The graph, and the model's place on the hub if it came from there."""
    origin = Source(repo=source.removeprefix("hf:")) if source.startswith("hf:") else None
    path = Path(source) if origin else _locate(source)
    is_file, arch = not origin and path.is_file(), found.choices.arch
    if arch and (not is_file or path.suffix == ".onnx"):
        raise SetupError(f"--arch is for a file of PyTorch weights, which {source} is not")
    code = _kind_of_code(path) if is_file else None
    if is_file and not (code or arch or path.suffix in PYTORCH_SUFFIXES):
        return read_onnx(path, found), None
    if code and not found.choices.trust_code:
        raise SetupError(
            f"{path.name} is {code}, which holds code that would run on this machine. "
            "Pass --trust-code if you trust where it came from, or export the model to ONNX"
        )
    try:
        model = _export(origin or path, code, found)
    except ImportError as error:
        cure = (
            "Run `make pytorch` in the foveate checkout, and then this command again. That keeps "
            "PyTorch in an environment of its own, since it would break a GPU's packages."
        )
        kind = "hf: models need" if origin else f"{source} needs"
        if is_file and not (code or arch):
            cure += " Pass --arch too, unless the file names its architecture."
        raise NeedsPyTorch(f"{kind} PyTorch and more ({error}). {cure}") from None
    tidy(model, found)
    return model, origin


def _locate(source: str) -> Path:
    path = Path(source)
    if not path.exists():
        known = ", ".join(CATALOGUE.names())
        raise SetupError(f"{source} is not a file, a folder, hf:ORG/NAME, or one of: {known}")
    if path.is_dir():
        path = _in_folder(path)
    for suffixes, what in _OTHER_FORMATS.items():
        if path.suffix in suffixes:
            raise SetupError(f"{path.name} is {what}")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise SetupError(f"{path.name} is a Git LFS pointer to a model. Run `git lfs pull`")
    return path


def _in_folder(folder: Path) -> Path:
    """The folder itself if it has a config and weights, or else its ONNX file."""
    graphs = sorted([*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")])
    has_weights = any(file.suffix in PYTORCH_SUFFIXES for file in folder.iterdir())
    if (folder / "config.json").is_file() and (has_weights or not graphs):
        return folder
    usual = [graph for graph in graphs if graph.stem == "model"]
    if len(usual or graphs) == 1:
        return (usual or graphs)[0]
    if graphs:
        raise SetupError(f"{folder} has several ONNX files. Add one of them, such as {graphs[0]}")
    if (saved_model := folder / "saved_model.pb").is_file():
        return saved_model
    raise SetupError(
        triton.advise(folder)
        or f"{folder} has no config.json and no ONNX file. Add its weights with --arch. "
        f"To make a classifier from pictures, run `foveate teach {folder}`"
    )


def _kind_of_code(path: Path) -> str | None:
    """Tells a file that holds code by its archive's list of names, and so loads nothing."""
    names = set()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    if "constants.pkl" in names:
        return "TorchScript"
    if path.suffix == ".pt2" or names & {"archive_format", "serialized_exported_program.json"}:
        return "an exported PyTorch program"
    return None


def _export(place: Path | Source, code: str | None, found: Findings) -> onnx.ModelProto:
    # PyTorch is optional, and slow to import.
    if code and isinstance(place, Path):
        from foveate.importing.sources import programs

        return programs.export(place, code == "TorchScript", found)
    if found.choices.output or found.heads or found.is_style:
        raise SetupError(
            "A checkpoint becomes one classifier or one embedder. "
            "For --output, --head or a style, export the model to ONNX"
        )
    if isinstance(place, Path) and place.is_file():
        from foveate.importing.sources.state_dicts import load_weights

        return load_weights(place, found).export(found)
    from foveate.importing.sources import saved

    return saved.load_saved(place, found).export(found)

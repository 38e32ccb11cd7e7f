"""Runs a graph that is not stored yet, to see what kind of numbers it gives."""

import copy

import numpy as np
import onnx

from foveate.images.records import Pixels
from foveate.images.samples import sample
from foveate.importing.sources.findings import Findings
from foveate.repository.graph import files
from foveate.repository.graph.normalize import normalize
from foveate.repository.manifest import FORMAT, Manifest
from foveate.tasks.classify import Activation
from foveate.tasks.input import Input
from foveate.tasks.planes import preprocess

_PICTURES = 4


class Probe:
    """Runs a graph that gives rows, with its final `activation` taken out as in a service."""

    def __init__(
        self, model: onnx.ModelProto, found: Findings, activation: Activation = "none"
    ) -> None:
        self._spec, output = found.input(), {"activation": activation}
        manifest = Manifest(format=FORMAT, task="classify", input=self._spec, output=output)
        self._session = files.open_session(normalize(copy.deepcopy(model), manifest))

    def row(self, picture: Pixels, spec: Input) -> np.ndarray:
        window = spec.window((picture.shape[1], picture.shape[0]))
        return files.run(self._session, preprocess(picture, window, spec)[np.newaxis])[0].ravel()

    def rows(self, spec: Input | None = None) -> np.ndarray:
        """Gives the graph's row for each of a few generated pictures."""
        pictures = (sample(seed).bgr for seed in range(_PICTURES))
        return np.stack([self.row(picture, spec or self._spec) for picture in pictures])

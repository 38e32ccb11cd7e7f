"""What a stored model means: its graph on ONNX Runtime, fed by Pillow's resize."""

import numpy as np

from foveate.errors import ModelError
from foveate.images.geometry import Window
from foveate.repository.graph import files, instance_norm
from foveate.repository.graph.normalize import normalize
from foveate.repository.store import StoredModel
from foveate.tasks.planes import pack


class Reference:
    def __init__(self, stored: StoredModel) -> None:
        self.signature = stored.signature
        self.batches = bool(stored.manifest.input.size) and stored.manifest.max_batch != 1
        graph = normalize(files.read(stored.graph), stored.manifest)
        self.has_instance_norm = instance_norm.has_instance_norm(graph)
        self._session = files.open_session(graph, steady_shape=bool(stored.manifest.input.size))

    def infer(self, tensor: np.ndarray, window: Window) -> np.ndarray:
        """Gives rows before their activation, or a style's packed BGR pixels within `window`."""
        (outputs,) = files.run(self._session, tensor)
        spec = self.signature.input
        if len(outputs) != len(tensor) or not (spec.size or outputs.shape == tensor.shape):
            raise ModelError(f"The graph turns a tensor of {tensor.shape} into {outputs.shape}")
        return outputs if spec.size else pack(outputs, window, spec)

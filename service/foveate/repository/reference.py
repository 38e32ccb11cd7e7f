"""What a stored model means: its graph on ONNX Runtime, fed by Pillow's resize."""

import numpy as np
from onnxruntime import RunOptions

from foveate.errors import ModelError
from foveate.images.geometry import Window
from foveate.repository.graph import files, instance_norm
from foveate.repository.graph.normalize import normalize
from foveate.repository.graph.row_sums import sum_norms_by_rows
from foveate.repository.store import StoredModel
from foveate.tasks.planes import pack


class Reference:
    def __init__(self, stored: StoredModel) -> None:
        self.signature = stored.signature
        self.batches = not stored.manifest.is_style and stored.manifest.max_batch != 1
        graph = normalize(files.read(stored.graph), stored.manifest)
        self.has_instance_norm = instance_norm.has_instance_norm(graph)
        if stored.manifest.is_style:  # only a style sees a large picture whole
            sum_norms_by_rows(graph)
        self._session = files.open_session(graph, steady_shape=not stored.manifest.is_style)

    def infer(
        self, tensor: np.ndarray, window: Window, options: RunOptions | None = None
    ) -> np.ndarray:
        """Gives rows before their activation, or a style's packed BGR pixels within `window`."""
        (outputs,) = files.run(self._session, tensor, options)
        is_style = self.signature.is_style
        if len(outputs) != len(tensor) or (is_style and outputs.shape != tensor.shape):
            raise ModelError(f"The graph turns a tensor of {tensor.shape} into {outputs.shape}")
        return pack(outputs, window, self.signature.input) if is_style else outputs

"""What each of Triton's instances runs: DALI, then the engine. Its answer is five classes."""

import json
from pathlib import Path

import numpy as np
import triton_python_backend_utils as triton
from engines import Engines
from nvidia.dali import fn, pipeline_def, types

_BEST = 5


@pipeline_def(prefetch_queue_depth=1)
def prepare(hardware):
    """ResNet-50's preprocessing. `hardware` is the share of the files for the JPEG hardware."""
    files = fn.external_source(name="files", dtype=types.UINT8)
    pictures = fn.decoders.image(files, device="mixed", hw_decoder_load=hardware)
    pictures = fn.resize(pictures, resize_shorter=256, interp_type=types.INTERP_TRIANGULAR)
    return fn.crop_mirror_normalize(
        pictures,
        crop=(224, 224),
        dtype=types.FLOAT16,
        mean=[255 * level for level in (0.485, 0.456, 0.406)],
        std=[255 * level for level in (0.229, 0.224, 0.225)],
    )


class TritonPythonModel:
    def initialize(self, arguments):
        config = json.loads(arguments["model_config"])
        given = {name: value["string_value"] for name, value in config["parameters"].items()}
        self._pipeline = prepare(
            float(given["hardware"]),
            batch_size=config["max_batch_size"],
            num_threads=int(given["threads"]),
            device_id=0,
        )
        self._pipeline.build()
        self._engines = Engines(map(Path, given["plans"].split(":")))

    def execute(self, requests):
        files = [request.inputs()[0].as_numpy().reshape(-1) for request in requests]
        (batch,) = self._pipeline.run(files=files)
        scores = self._engines.run(batch)
        best = scores.argpartition(-_BEST)[:, -_BEST:]
        order = np.argsort(-np.take_along_axis(scores, best, 1))
        rows = np.take_along_axis(best, order, 1).astype(np.int32)
        return [triton.InferenceResponse([triton.Tensor("best", row[None])]) for row in rows]

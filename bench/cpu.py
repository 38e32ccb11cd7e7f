"""The service on a CPU, beside a loop that does the same work with no HTTP."""

import itertools

import numpy as np
import onnxruntime
from PIL import Image

from bench import pictures
from bench.ceilings import rate
from bench.load import wrk
from bench.service import serve
from foveate.repository.store import Store


def cpu(models, schedule):
    stored = Store(models).open("resnet50")
    spec, session = stored.manifest.input, onnxruntime.InferenceSession(stored.graph)
    gain, bias = np.float32(spec.gain), np.float32(spec.bias)
    photos = itertools.cycle(pictures.photos())

    def step():
        picture = Image.open(next(photos)).convert("RGB")
        *resized, left, top, width, height = spec.window(picture.size)
        picture = picture.resize(resized, Image.Resampling.BILINEAR)
        crop = np.asarray(picture)[top : top + height, left : left + width]
        tensor = (crop * gain + bias).transpose(2, 0, 1)[None]
        return len(session.run(None, {session.get_inputs()[0].name: tensor})[0])

    with serve(models, device="cpu") as server:
        url = f"{server.wait_until_ready().url}/classify"

        def both(seconds):  # in turn, so that a busy machine slows both alike
            bare = rate(step, 1, seconds)["rate"]
            served = wrk(url, pictures.photos(), seconds, connections=8)["rate"]
            server.wait_for_queue(0)
            return {"rate": served, "bare_rate": bare, "share": served / bare}

        return schedule.median(both)

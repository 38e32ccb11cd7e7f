"""The service on a CPU, beside a loop that does the same work with no HTTP."""

import itertools
import statistics

import numpy as np
import onnxruntime
from PIL import Image

from bench import command, load, pictures
from bench.batches import rate
from bench.servers import Foveate
from foveate.repository.store import Store


def cpu(models, seconds, rounds):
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

    with Foveate(flags="--device cpu") as server:
        server.start(models)
        shares = []
        for _ in range(rounds):  # in turn, so that a busy machine slows both alike
            bare = rate(step, 1, seconds)
            served = load.rate(f"{server.url}/classify", pictures.photos(), seconds, connections=8)
            server.settle(seconds)
            shares.append(served / bare)
            print(f"{served:.1f}/s served, {bare:.1f}/s in the bare loop", flush=True)
    print(f"The service reaches {statistics.median(shares):.0%} of the bare loop's rate")


if __name__ == "__main__":
    cpu(**vars(command.parser(__doc__, seconds=10, rounds=3).parse_args()))

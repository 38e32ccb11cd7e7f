"""mosaic in the service, beside PyTorch in FP16 with channels last.

The models' folder needs `mosaic` and a classifier. Each service starts with empty caches, on four
cores. It takes a GPU that nothing else uses, since memory is counted for the whole card.
"""

import io
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from bench import command, load, pictures
from bench.servers import ROOT, Foveate
from foveate.repository.graph import files
from foveate.repository.graph.layers import read_layers
from foveate.repository.graph.normalize import normalize
from foveate.repository.store import Store

STYLE = "mosaic"
_PATH = f"/stylize?model={STYLE}"
_REPEATS = 16


def torch_ms(models):
    """The net's time for one 1080p picture, with the kernels that cuDNN finds fastest."""
    import torch
    from torch.nn import functional

    def on_gpu(values):
        tensor = torch.tensor(values).cuda().half()
        return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor

    stored = Store(models).open(STYLE)
    layers = read_layers(normalize(files.read(stored.graph), stored.manifest), stored.manifest)
    weights = [(on_gpu(layer.weights), on_gpu(layer.bias)) for layer in layers]
    affines = [n and (on_gpu(n.scale), on_gpu(n.bias)) for n in (layer.norm for layer in layers)]
    picture = on_gpu(torch.rand(1, 3, *pictures.FULL_HD[::-1]).numpy() * 255)

    def net():
        x, outputs = picture, []
        for layer, convolution, affine in zip(layers, weights, affines, strict=True):
            if layer.upsampling > 1:
                x = functional.interpolate(x, scale_factor=layer.upsampling)
            x = functional.pad(x, [layer.weights.shape[-1] // 2] * 4, "reflect")
            x = functional.conv2d(x, *convolution, stride=layer.stride)
            if norm := layer.norm:
                x = functional.instance_norm(x, None, None, *affine, eps=norm.epsilon)
                x = x.relu_() if norm.residual is None else x.add_(outputs[norm.residual])
            outputs.append(x)
        torch.cuda.synchronize()

    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        return statistics.median(_milliseconds(net) for _ in range(_REPEATS))


def model_ms(server):
    """The net's time for one 1080p picture, as the service's own metrics give it."""
    data, total = pictures.full_hd()[0].read_bytes(), "foveate_stage_duration_seconds_sum"
    _paint(server, data)
    before = server.counters()
    for _ in range(_REPEATS):
        _paint(server, data)
    return (server.counters() - before)[total, "infer"] * 1000 / _REPEATS


def new_size_ms(server):
    """A whole request's time at a size that is new to the service, and at that size again."""
    uploads = [io.BytesIO() for _ in range(_REPEATS)]
    with Image.open(pictures.full_hd()[0]) as photo:
        for step, file in enumerate(uploads):
            photo.resize((404 + 4 * step, 396 - 4 * step)).save(file, "JPEG")
    times = [[_milliseconds(_paint, server, each.getvalue()) for _ in range(2)] for each in uploads]
    return dict(zip(("new", "seen"), map(statistics.median, zip(*times, strict=True)), strict=True))


def under_load(server, seconds):
    def send(path, files, connections):
        run = load.send(server.url + path, files, seconds, connections, cores=server.other_cores)
        if run["errors"]:
            raise RuntimeError(f"A run with errors is no result: {run}")
        return run

    styles, labels = (_PATH, pictures.full_hd(), 8), ("/classify", pictures.photos(), 16)
    runs = {"1080p": send(*styles), "photos": send(_PATH, pictures.photos(), 32)}
    runs["labels"] = send(*labels)
    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda arguments: send(*arguments), (styles, labels))
        return runs | dict(zip(("1080p beside labels", "labels beside 1080p"), both, strict=True))


def started(tree, models):
    """A ready service, and the seconds that its first start took."""
    server = Foveate(flags="--batch-sizes 16", cores="0-3", tree=tree)
    server.env = {name: str(server.folder / name) for name in ("FOVEATE_CACHE", "CUPY_CACHE_DIR")}
    try:
        return server, _milliseconds(server.start, models) / 1000
    except BaseException:
        server.stop()
        raise


def measure(server, seconds):
    (style,) = (model for model in server.models() if model["name"] == STYLE)
    results = {name: style[name] for name in ("runtime", "instance_norm", "fallbacks")}
    results |= {"model_ms": model_ms(server), "request_ms": new_size_ms(server)}
    results |= under_load(server, seconds)
    return results | {"gpu_mib": server.counters()["foveate_gpu_memory_used_bytes", None] / 2**20}


def _paint(server, data):
    server.http.post(_PATH, content=data).raise_for_status()


def _milliseconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return (time.perf_counter() - start) * 1000


def main():
    parser = command.parser(__doc__, seconds=3)
    parser.add_argument("--against", type=Path, action="append", default=[], help="a checkout")
    given, results = parser.parse_args(), {}
    for tree in [ROOT, *given.against]:
        server, start_seconds = started(tree, given.models)
        with server:
            results[str(tree)] = {"first_start_s": start_seconds} | measure(server, given.seconds)
    print(json.dumps(results | {"torch_ms": torch_ms(given.models)}, indent=1))


if __name__ == "__main__":
    main()

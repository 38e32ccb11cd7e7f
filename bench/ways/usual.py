"""The jobs that a team would write with PyTorch, and the same Ray Data job with a Predictor.

PyTorch's model is ResNet-50 with random weights, which take as long as trained ones.
"""

import io
import itertools
from contextlib import closing
from functools import partial

import numpy as np
from PIL import Image

import foveate
from bench.servers import CORES
from bench.ways.ours import rate
from foveate.backends.devices import gpu_present

_GPU = gpu_present()
_BATCH = 128 if _GPU else 8
_MENTIONS = 1000


def _prepared(file):
    """Gives bytes, since the GPU normalizes them sooner than a core would."""
    from torchvision.transforms import functional

    image = functional.resize(Image.open(file).convert("RGB"), 256)
    return np.array(functional.center_crop(image, 224))


class _ResNet:
    def __init__(self):
        import torch
        import torchvision

        torch.backends.cudnn.benchmark = True
        self._to = ("cuda", torch.half) if _GPU else ("cpu", torch.float)
        self._model = torchvision.models.resnet50().eval()
        self._model.to(*self._to, memory_format=torch.channels_last)

    def __call__(self, batch):
        import torch

        with torch.inference_mode():
            pixels = torch.as_tensor(batch["image"]).to(self._to[0]).permute(0, 3, 1, 2)
            best = self._model((pixels.to(self._to[1]) - 114) / 58).softmax(1).topk(5)
        return {"index": best.indices.cpu().numpy(), "score": best.values.float().cpu().numpy()}


class _Pictures:
    def __init__(self, paths):
        self._paths = paths

    def __len__(self):
        return _MENTIONS * len(self._paths)

    def __getitem__(self, index):
        return {"image": _prepared(self._paths[index % len(self._paths)])}


def pytorch(setup):
    from torch.utils.data import DataLoader

    model, loaders = _ResNet(), max(1, CORES - 1)
    batches = DataLoader(_Pictures(setup.shard), _BATCH, num_workers=loaders, pin_memory=_GPU)
    counts = (len(model(batch)["index"]) for batch in batches)
    # The loaders get two batches each ahead while cuDNN chooses its kernels.
    return rate(itertools.islice(counts, 3 * loaders, None), setup.seconds).partition(" ")[0]


def ray_data(setup, ours):
    """Reads Parquet on one node, and takes the results as they come."""
    import pyarrow
    from pyarrow import parquet

    from tests.support.ray_cluster import cluster

    table = pyarrow.table({"bytes": [path.read_bytes() for path in setup.shard[: 8 * _BATCH]]})
    parquet.write_table(table, file := setup.scratch / "shard.parquet", use_dictionary=False)
    node = {"num_cpus": max(3, CORES), "num_gpus": int(_GPU), "object_store_memory": 2**31}
    with cluster(node, FOVEATE_MODELS=str(setup.given.models.absolute())) as ray:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.target_max_block_size = table.nbytes  # results come only as a whole block ends
        pictures = ray.data.read_parquet([str(file)] * _MENTIONS, override_num_blocks=_MENTIONS)
        actor = {"num_gpus": int(_GPU), "compute": ray.data.ActorPoolStrategy(size=1)}
        if ours:
            results = pictures.map_batches(
                foveate.Predictor,
                fn_constructor_args=(setup.given.model,),
                fn_kwargs={"column": "bytes"},
                batch_size=8 * _BATCH,
                num_cpus=min(4, node["num_cpus"] - 1),
                **actor,
            )
        else:
            prepared = pictures.map(lambda row: {"image": _prepared(io.BytesIO(row["bytes"]))})
            results = prepared.map_batches(_ResNet, batch_size=_BATCH, **actor)
        with closing(
            len(batch["index"]) for batch in results.iter_batches(batch_size=None)
        ) as counts:
            return rate(counts, setup.seconds).partition(" ")[0]


PARTS = {
    "pytorch": pytorch,
    "ray": partial(ray_data, ours=True),
    "ray-pytorch": partial(ray_data, ours=False),
}

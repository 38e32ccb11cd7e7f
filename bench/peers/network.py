"""What the peers share: the same ResNet-50 weights in PyTorch."""

import numpy as np
import torch
from transformers import ResNetForImageClassification

from bench.peers.crops import CROP, crop_span

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_KIND = torch.float16 if DEVICE == "cuda" else torch.float32


def crop_on_device(planes):
    rows, columns = (crop_span(side, min(planes.shape[1:])) for side in planes.shape[1:])
    part = planes[None, :, rows, columns].to(_KIND)
    return torch.nn.functional.interpolate(part, CROP, mode="bilinear", antialias=True)


class Network:
    """FP16 and channels-last, with normalization and top-k inside a CUDA graph for each size."""

    @torch.inference_mode()
    def __init__(self, max_batch):
        torch.set_num_threads(1)
        model = ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
        for layer in model.modules():
            if hasattr(layer, "convolution"):
                fused = torch.nn.utils.fuse_conv_bn_eval(layer.convolution, layer.normalization)
                layer.convolution, layer.normalization = fused, torch.nn.Identity()
        self._labels = model.config.id2label
        self._model = model.to(DEVICE, _KIND, memory_format=torch.channels_last)
        self._mean, self._std = (
            255 * torch.tensor(values, device=DEVICE, dtype=_KIND).view(3, 1, 1)
            for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        )
        pixels = torch.zeros(max_batch, CROP, CROP, 3, device=DEVICE, dtype=_KIND)
        self._input = pixels.permute(0, 3, 1, 2)
        sizes = [1, 2, 4, *range(8, max_batch + 1, 8)] if DEVICE == "cuda" else []
        self._graphs = {size: self._capture(size) for size in sizes}

    def _forward(self, size):
        logits = self._model((self._input[:size] - self._mean) / self._std).logits
        return logits.float().softmax(1).topk(5)

    def _capture(self, size):
        self._forward(size)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            return graph, self._forward(size)

    @torch.inference_mode()
    def classify(self, crops):
        """`crops` are RGB levels, in NCHW order."""
        count = len(crops)
        self._input[:count] = crops.to(DEVICE)
        if self._graphs:
            graph, best = self._graphs[min(size for size in self._graphs if size >= count)]
            graph.replay()
        else:
            best = self._forward(count)
        return [
            {"predictions": list(map(self._prediction, indexes, scores))}
            for scores, indexes in zip(*(part[:count].tolist() for part in best), strict=True)
        ]

    def classify_pixels(self, crops):
        return self.classify(torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2))

    def _prediction(self, index, score):
        return {"index": index, "label": self._labels[index], "score": score}

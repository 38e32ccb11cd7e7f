"""mosec, with torchvision's batched GPU decode in each inference worker."""

import json

from mosec import Server, Worker

from bench.peers.knobs import BATCH, NETWORKS, WAIT_MS


class Classify(Worker):
    def __init__(self):
        from bench.peers.network import Network

        self._network = Network(BATCH)

    def serialize(self, answer):
        return json.dumps(answer).encode()

    def deserialize(self, data):
        return data

    def forward(self, uploads):
        import torch
        from torchvision.io import decode_jpeg

        from bench.peers.network import DEVICE, crop_on_device

        encoded = [torch.frombuffer(bytearray(data), dtype=torch.uint8) for data in uploads]
        pictures = decode_jpeg(encoded, "RGB", DEVICE)
        return self._network.classify(torch.cat([crop_on_device(planes) for planes in pictures]))


if __name__ == "__main__":
    server = Server()
    server.append_worker(Classify, num=NETWORKS, max_batch_size=BATCH, max_wait_time=WAIT_MS)
    server.run()

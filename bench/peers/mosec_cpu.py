"""mosec, with a stage of CPU decoders before one inference worker."""

import json
import os

from mosec import Server, Worker

WORKERS, BATCH = int(os.environ["PEER_WORKERS"]), int(os.environ["PEER_BATCH"])


class Decode(Worker):
    def deserialize(self, data):
        return data

    def forward(self, data):
        from bench.peers.crops import decode_on_cpu

        return decode_on_cpu(data)


class Classify(Worker):
    def __init__(self):
        from bench.peers.network import Network

        self._network = Network(BATCH)

    def serialize(self, answer):
        return json.dumps(answer).encode()

    def forward(self, crops):
        return self._network.classify_pixels(crops)


if __name__ == "__main__":
    server = Server()
    server.append_worker(Decode, num=WORKERS)
    server.append_worker(Classify, max_batch_size=BATCH, max_wait_time=1)
    server.run()

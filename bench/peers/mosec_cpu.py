"""mosec, with a stage of CPU decoders before its inference workers."""

import json

from mosec import Server, Worker

from bench.peers.knobs import BATCH, DECODERS, NETWORKS, WAIT_MS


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
    server.append_worker(Decode, num=DECODERS)
    server.append_worker(Classify, num=NETWORKS, max_batch_size=BATCH, max_wait_time=WAIT_MS)
    server.run()

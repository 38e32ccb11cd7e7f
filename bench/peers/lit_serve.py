"""LitServe, with multipart uploads as its docs show, and CPU decode in each worker."""

import sys

import litserve

from bench.peers.crops import decode_on_cpu
from bench.peers.knobs import BATCH, NETWORKS, SERVERS, WAIT_MS, ZMQ


class Classify(litserve.LitAPI):
    def setup(self, device):
        from bench.peers.network import Network

        self._network = Network(BATCH)

    def decode_request(self, request):
        return decode_on_cpu(request["file"].file.read())

    def batch(self, crops):
        return crops

    def predict(self, crops):
        return self._network.classify_pixels(crops)


if __name__ == "__main__":
    api = Classify(max_batch_size=BATCH, batch_timeout=WAIT_MS / 1000, api_path="/inference")
    server = litserve.LitServer(api, workers_per_device=NETWORKS, timeout=60, fast_queue=bool(ZMQ))
    server.run(
        "127.0.0.1",
        int(sys.argv[-1]),
        num_api_servers=SERVERS,
        log_level="warning",
        generate_client_file=False,
    )

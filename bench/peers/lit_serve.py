"""LitServe, with multipart uploads as its docs show, and CPU decode in each worker."""

import os
import sys

import litserve

from bench.peers.crops import decode_on_cpu

WORKERS, BATCH = int(os.environ["PEER_WORKERS"]), int(os.environ["PEER_BATCH"])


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
    api = Classify(max_batch_size=BATCH, batch_timeout=0.001, api_path="/inference")
    litserve.LitServer(api, workers_per_device=WORKERS, timeout=60).run(
        "127.0.0.1",
        int(sys.argv[-1]),
        num_api_servers=max(1, WORKERS // 2),
        log_level="warning",
        generate_client_file=False,
    )

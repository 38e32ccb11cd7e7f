"""A peer's tuning, which rivals.py hands over in the environment."""

import os

DECODERS, NETWORKS, SERVERS, BATCH, WAIT_MS, ZMQ = (
    int(os.environ[f"PEER_{name}"])
    for name in ("DECODERS", "NETWORKS", "SERVERS", "BATCH", "WAIT_MS", "ZMQ")
)

"""A ceiling, not a peer: uvicorn reads each upload and does nothing with it."""

import os
import sys

import uvicorn


async def app(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]}
    )
    await send({"type": "http.response.body", "body": b"{}"})


if __name__ == "__main__":
    uvicorn.run(
        "bench.peers.bare_uvicorn:app",
        port=int(sys.argv[-1]),
        workers=int(os.environ["PEER_WORKERS"]),
        lifespan="off",
        log_level="warning",
    )

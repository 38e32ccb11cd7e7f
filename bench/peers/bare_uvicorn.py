"""A ceiling, not a peer: uvicorn reads each upload and does nothing with it."""

import sys

import uvicorn

from bench.peers.knobs import SERVERS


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
        workers=SERVERS,
        lifespan="off",
        log_level="warning",
    )

"""What stored models answer. The release that wrote each folder also gave the JSON beside it."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.pictures import JPEG

ASKED = {
    "format_2": (
        "/classify?model=pets&top_k=13",
        "/classify?model=pets&version=1&top_k=13",
        "/classify?model=binary",
        "/embed",
    ),
    "format_3": (
        "/classify?top_k=13",
        "/classify?version=2&top_k=13",
        "/classify?model=heads&output=red&threshold=model",
        "/analyze?model=heads&box=10,20,300,200",
    ),
}


def folder_of(format):
    return Path(__file__).with_name(format)


def answers(server, format):
    replies = {url: server.http.post(url, content=JPEG) for url in ASKED[format]}
    found = {url: reply.raise_for_status().json() for url, reply in replies.items()}
    styled = server.http.post("/stylize?format=png&max_side=64", content=JPEG).content
    return found | {"styled": np.asarray(Image.open(io.BytesIO(styled)))[::16, ::16].tolist()}

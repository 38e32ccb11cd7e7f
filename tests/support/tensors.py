"""Numbered pictures, and the tensors in which Triton's users send them."""

import numpy as np

from tests.support.pictures import card, encoded, numbered

PICTURES = [encoded(card(corners=numbered(n)), kind) for n, kind in enumerate(["JPEG", "PNG"])]
_LONGEST = max(map(len, PICTURES))
_PADDED = np.array([list(picture.ljust(_LONGEST, b"\0")) for picture in PICTURES], np.uint8)
_PIXELS = np.array([card((48, 32), numbered(n)) for n in range(2)])
LAYOUTS = {
    "BYTES [N, 1]": ("BYTES", np.array(PICTURES, object)[:, None]),
    "UINT8 [L]": ("UINT8", np.frombuffer(PICTURES[0], np.uint8)),
    "UINT8 [1, L]": ("UINT8", np.frombuffer(PICTURES[0], np.uint8)[None]),
    "UINT8 [N, L], padded": ("UINT8", _PADDED),
    "UINT8 [N, H, W, 3]": ("UINT8", _PIXELS),
    "UINT8 [H, W, 3]": ("UINT8", _PIXELS[0]),
}

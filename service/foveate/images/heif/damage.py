"""Looks for damage in the frames that libheif decodes, since libheif does not report it."""

import math
from collections import defaultdict
from itertools import chain, islice

from foveate.images import limits
from foveate.images.geometry import Size
from foveate.images.heif import items, libde265
from foveate.images.heif.boxes import FLAGS, Property, boxes


def check_frames(data: bytes, shown: Size) -> None:
    """Decodes the main picture's frames, and raises `ValueError` if one of them is damaged."""
    file = memoryview(data)
    meta = dict(boxes(dict(boxes(file))[b"meta"][FLAGS:]))
    properties = items.properties(meta[b"iprp"])
    sizes = {item: items.stated_size(properties[item]) for item in _frames(meta, properties)}
    limits.check_hidden_pixels(shown, sum(map(math.prod, sizes.values())))
    units_left = limits.MAX_PIECES
    for item, pieces in items.pieces(file, meta):
        if size := sizes.pop(item, None):
            parameter_sets = items.parameter_sets(dict(properties[item])[b"hvcC"])
            slices = items.nal_units(memoryview(b"".join(pieces)))
            units = list(islice(chain(parameter_sets, slices), units_left + 1))
            if (units_left := units_left - len(units)) < 0:
                raise limits.too_many_pieces()
            if libde265.decode(units, size).has_wrong_offsets:
                raise ValueError(libde265.DAMAGE)


def _frames(meta: dict[bytes, memoryview], properties: dict[int, list[Property]]) -> set[int]:
    """Finds the frames that the main item is made from. Damage to a thumbnail loses no pixels."""
    parts_of: dict[int, list[int]] = defaultdict(list)
    for kind, origin, targets in items.references(meta[b"iref"]) if b"iref" in meta else ():
        if kind == b"dimg":
            parts_of[origin] += targets
        elif kind == b"auxl" and items.is_alpha(properties[origin]):
            for target in targets:
                parts_of[target].append(origin)
    needed = [int.from_bytes(meta[b"pitm"][FLAGS:])]
    for item in needed:
        needed += parts_of.pop(item, [])
    return {item for item in needed if b"hvcC" in dict(properties[item])}

"""The HEIC decoder's claims and its kernel on the CPU, with lossless tiles whose levels we know."""

import dataclasses
import random

import pytest

from bench import fuzzing, heic_files
from foveate.backends.cuda.decoders.heic import program
from foveate.backends.cuda.decoders.programs import FETCH
from foveate.decoders.heic import PAYLOAD_HEAD, Layout
from foveate.images.heif.colours import UNSTATED
from tests.heic import cases
from tests.support.kernels import HostDecoder, assert_compiles_for_a_t4


def _nv12(seed):
    levels = cases.planes(seed)
    return levels[..., 0].tobytes() + levels[::2, ::2, 1:].tobytes()


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    """Puts in the scratch memory what NVDEC would, by way of the payload."""
    launches = FETCH, program.PROGRAM.launches[0]._replace(blocks=2)
    fetching = dataclasses.replace(program.PROGRAM, launches=launches)
    decoder = HostDecoder(fetching, tmp_path_factory.mktemp("heic"))
    bodies = (tile.partition(b"mdat")[2] for tile in cases.lossless_tiles())
    decoded = {body[4:]: _nv12(seed) for seed, body in enumerate(bodies)}
    parameter_sets = heic_files.claim(cases.grid()).payload[1:7]

    def after_nvdec(claim):
        *fields, count = PAYLOAD_HEAD.unpack_from(claim.payload[0])
        tiles = [decoded[part] for part in map(bytes, claim.payload) if part in decoded]
        layout = Layout(*fields)
        is_known = claim.payload[1:7] == parameter_sets and layout[:2] == (cases.TILE, cases.TILE)
        if len(tiles) != count or not is_known:  # only NVDEC could judge it
            return None
        if layout.matrix == UNSTATED:
            layout = layout._replace(matrix=6, full_range=True)
        return claim._replace(payload=[program.header(layout), *tiles])

    def decode(requests):
        claims = (heic_files.claim(*request) for request in requests)
        return decoder([claim and after_nvdec(claim) for claim in claims])

    return decode


@pytest.mark.parametrize("kind", cases.TAKEN)
def test_pixels_are_within_one_level_of_the_cpus(decode, kind):
    requests = cases.TAKEN[kind]()
    cases.assert_as_the_cpu(requests, decode(requests))


def test_a_file_with_mutated_boxes_is_declined_or_right(decode):
    rng, ((file, _), _) = random.Random(0), cases.TAKEN["crops"]()
    start = file.rindex(b"meta") - 4
    requests = [(file[:start] + fuzzing.damaged(file[start:], rng), None) for _ in range(1500)]
    results = zip(requests, decode(requests), strict=True)
    taken = [(request, pixels) for request, pixels in results if pixels is not None]
    assert 10 < len(taken) < 500
    cases.assert_as_the_cpu(*zip(*taken, strict=True))


def test_the_kernel_compiles_for_a_t4():
    assert_compiles_for_a_t4(program.PROGRAM)

"""Programs and model folders from the release keep working. surface.json was recorded there."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from foveate.images.samples import psnr
from tests.release import surface
from tests.release.answers import ASKED, answers, folder_of
from tests.support.pictures import JPEG
from tests.support.server import Server, foveate

RELEASE = json.loads(Path(__file__).with_name("surface.json").read_text())


def about(number):
    return pytest.approx(float(number), rel=1e-4, abs=1e-6)


@pytest.fixture(scope="module")
def old_folder_server():
    with Server(models=surface.FORMAT_1, device="cpu") as running:
        yield running.wait_until_ready()


def test_documented_python_names_keep_their_place_and_their_parameters():
    present = surface.python_names()
    for name, released in RELEASE["python"].items():
        assert [each for each in present[name] if each in released] == released, name
        assert all(added.endswith("=") for added in {*present[name]} - {*released}), name


def test_flags_and_settings_stay():
    assert not {*RELEASE["flags"]} - {*surface.flags()}
    assert not {*RELEASE["settings"]} - {*surface.settings()}


def test_routes_reply_fields_and_metrics_stay(old_folder_server):
    released = {each for each in RELEASE["service"] if "fallbacks.device" not in each}
    assert not released - {*surface.service(old_folder_server)}


def test_a_format_1_classifier_gives_the_same_scores(old_folder_server):
    answer = old_folder_server.classify(JPEG, top_k=13).json()
    assert answer["version"] == "1"
    expected = RELEASE["answer"]["predictions"]
    assert answer["predictions"] == [
        each | {"score": pytest.approx(each["score"], rel=1e-4)} for each in expected
    ]


def test_a_format_1_style_gives_the_same_picture(old_folder_server):
    reply = old_folder_server.http.post("/stylize?format=png&max_side=64", content=JPEG)
    released = Path(__file__).with_name("styled.png").read_bytes()
    got, expected = (np.asarray(Image.open(io.BytesIO(png))) for png in (reply.content, released))
    assert psnr(got, expected) > 60


@pytest.mark.parametrize("format", ASKED)
def test_later_formats_and_their_versions_answer_as_they_did(start, format):
    got = answers(start(models=folder_of(format), device="cpu"), format)
    expected = json.loads(folder_of(format).with_suffix(".json").read_text(), parse_float=about)
    assert [got[url] for url in ASKED[format]] == [expected[url] for url in ASKED[format]]
    np.testing.assert_allclose(got["styled"], expected["styled"], atol=1)


def test_the_list_of_models_reads_as_it_did(tmp_path):
    folder = shutil.copytree(surface.FORMAT_1, tmp_path / "models")
    assert foveate("list", "--models", folder).stdout.splitlines()[:3] == [
        f"In {folder}:",
        "  quadrants  classify  32x32, 13 classes, 0 MB",
        "  tint       stylize   any size, 0 MB",
    ]

import psutil
import pytest

import foveate
from foveate.errors import SetupError
from tests.support.pictures import JPEG


def test_a_private_service_has_every_model_and_ends_with_its_block(models_folder, monkeypatch):
    monkeypatch.setenv("FOVEATE_API_KEYS", "for-another-service")
    before = set(psutil.Process().children())
    with foveate.start(models=models_folder) as client:
        assert client.stylize(JPEG).image().size == (192, 128)
        assert client.classify(JPEG).model == "quadrants"
        started = set(psutil.Process().children()) - before
    assert started and not any(child.is_running() for child in started)
    with pytest.raises(RuntimeError, match="closed"):
        client.models()


def test_an_unknown_name_is_refused(models_folder):
    with pytest.raises(SetupError, match=r"It holds: .*quadrants"):
        foveate.start("nope", models=models_folder)

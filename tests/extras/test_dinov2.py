"""The catalogue's DINOv2, against the library that it is built in place of."""

import numpy as np
import pytest
from PIL import Image

from foveate.importing import storing
from foveate.importing.sources.choices import Choices
from foveate.repository.reference import Reference
from foveate.repository.store import Store
from foveate.tasks.planes import preprocess
from tests.support.kinds import scene
from tests.support.teaching import PHOTOS

torch = pytest.importorskip("torch", reason="needs the export extra")
transformers = pytest.importorskip("transformers", reason="needs the export extra")


def test_its_vectors_are_those_of_transformers(tmp_path):
    source = storing.add(Store(tmp_path), "dinov2-small", "ours", Choices()).manifest.source
    ours = Reference(Store(tmp_path).open("ours"))
    theirs = transformers.AutoModel.from_pretrained(source.repo, revision=source.revision)
    processor = transformers.AutoImageProcessor.from_pretrained(
        source.repo, revision=source.revision
    )
    photos = [Image.open(file).convert("RGB") for file in sorted(PHOTOS.glob("test/*/*"))[::15]]
    for picture in [scene((333, 250)), scene((240, 401)), *photos]:
        planes = processor(picture, return_tensors="pt").pixel_values
        with torch.no_grad():
            expected = theirs(planes).pooler_output[0].numpy()
        window = ours.signature.window(picture.size, max(picture.size))
        np.testing.assert_allclose(ours.infer(planes.numpy(), window)[0], expected, atol=1e-3)

        own_planes = preprocess(np.asarray(picture)[..., ::-1], window, ours.signature.input)
        vector = ours.infer(own_planes[np.newaxis], window)[0]
        assert vector @ expected > 0.9999 * np.linalg.norm(vector) * np.linalg.norm(expected)

"""Pictures as foveate prepares them for each family of models, against the family's library."""

import numpy as np
import pytest
from PIL import Image

from foveate.errors import SetupError
from foveate.importing.sources.choices import Choices
from foveate.importing.sources.findings import Findings
from foveate.importing.sources.processors import processor_input
from foveate.tasks.input import Input
from foveate.tasks.planes import preprocess
from tests.support.pictures import texture

torch = pytest.importorskip("torch", reason="needs the export extra")
timm = pytest.importorskip("timm")
transformers = pytest.importorskip("transformers")


def assert_same_planes(spec, transform):
    """On noise, where a crop that is one pixel off differs by tens of levels."""
    for size in [(333, 250), (201, 340), (97, 96)]:
        rgb = texture(*size)
        ours = preprocess(rgb[..., ::-1], spec.window(size), spec)
        gaps = np.abs(ours - transform(Image.fromarray(rgb)).numpy()).mean(axis=(1, 2))
        assert (gaps / spec.gain).max() < 0.5


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("Levit", {}),
        ("Levit", {"size": {"height": 240, "width": 300}}),
        ("ConvNext", {"size": {"shortest_edge": 224}}),
        ("ConvNext", {}),
        ("PoolFormer", {}),
        ("PoolFormer", {"size": {"shortest_edge": 384}}),
        ("ViT", {"size": {"height": 128, "width": 96}}),
        ("DeiT", {}),
        ("Beit", {}),
        ("Bit", {}),
        ("CLIP", {}),
        ("ChineseCLIP", {}),
        ("Siglip", {}),
        ("Blip", {}),
        ("Pvt", {"crop_pct": 0.8, "rescale_offset": True}),
        ("DINOv3ViT", {}),
        ("Segformer", {"do_center_crop": True, "crop_size": 64}),
        ("MobileNetV1", {}),
        ("MobileNetV2", {}),
        ("MobileViT", {"size": {"shortest_edge": 288}, "do_normalize": True}),
        ("EfficientNet", {}),
        ("EfficientNet", {"rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_a_processor_of_transformers(family, settings):
    processor = getattr(transformers, f"{family}ImageProcessor")(**settings)
    spec = Input(**processor_input(processor.to_dict()))
    assert_same_planes(spec, lambda p: processor(p, return_tensors="pt")["pixel_values"][0])


@pytest.mark.parametrize("family", ["ViT", "DeiT", "CLIP", "ConvNext", "EfficientNet", "Levit"])
def test_a_key_that_is_left_out_is_read_as_its_library_does_or_not_at_all(family):
    kind = getattr(transformers, f"{family}ImageProcessor")
    whole, read = kind().to_dict() | {"size": 224}, 0
    for key in whole.keys() - {"image_processor_type"}:
        saved = {name: value for name, value in whole.items() if name != key}
        table, processor = processor_input(saved), kind.from_dict(saved)
        if table["filter"] and "size" in table and "white" in table:
            read += 1
            assert_same_planes(
                Input(**table), lambda p, f=processor: f(p, return_tensors="pt")["pixel_values"][0]
            )
    assert read >= 4


@pytest.mark.parametrize("family", ["PPLCNet", "TextNet", "Perceiver", "Donut", "ImageGPT"])
def test_a_processor_with_steps_of_its_own_states_nothing(family):
    assert processor_input(getattr(transformers, f"{family}ImageProcessor")().to_dict()) == {}


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize("shape", [(3, 224, 224), (3, 256, 128), (3, 96, 160)])
def test_a_data_config_of_timm(shape, mode):
    from foveate.importing.sources.timm_models import describe

    module, found = timm.create_model("test_resnet"), Findings(Choices())
    data = timm.data.resolve_data_config({"input_size": shape, "crop_mode": mode}, model=module)
    network = describe(module, data, found, "")
    assert_same_planes(found.input(), network.transform)


def test_a_library_that_does_more_than_its_settings_say_is_refused():
    from foveate.importing.sources.timm_models import describe

    module, found = timm.create_model("test_resnet"), Findings(Choices())
    data = timm.data.resolve_model_data_config(module) | {"crop_border_pixels": 2}
    with pytest.raises(SetupError, match="--resize"):
        describe(module, data, found, "").export(found)

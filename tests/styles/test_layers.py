"""Which graphs our kernels take, and that the layers read from one compute what it does."""

import numpy as np
import onnx
import pytest

from foveate.repository.graph import editing, files
from foveate.repository.graph.layers import OtherFamily, read_layers
from foveate.repository.graph.normalize import normalize
from tests.support import models, styles
from tests.support.models import node
from tests.support.pictures import DATA, needs_data, texture

MANIFEST = models.style_manifest()


def assert_same_as_the_graph(model, size=(24, 16)):
    graph = normalize(model, MANIFEST)
    planes = np.float32(texture(*size).transpose(2, 0, 1)[np.newaxis])
    (expected,) = files.run(files.open_session(graph), planes)
    got = styles.run_layers(planes, read_layers(graph, MANIFEST))
    np.testing.assert_allclose(got, expected, atol=0.02)


def first(model, operator):
    return next(each for each in model.graph.node if each.op_type == operator)


@pytest.mark.parametrize("nvidia", [False, True])
@pytest.mark.parametrize("padding", ["reflect", "edge", "constant", "own"])
def test_the_layers_compute_what_the_graph_does(padding, nvidia):
    assert_same_as_the_graph(styles.family_net(padding, nvidia))


@needs_data
def test_mosaic_is_of_the_family():
    assert_same_as_the_graph(onnx.load(DATA / "style/mosaic.onnx"))


def test_a_padding_that_nodes_compute_from_constants():
    model = styles.family_net()
    half = editing.add_constant(model.graph, "half", np.array([0, 0, 4, 4]))
    first(model, "Pad").input[1] = "pads"
    model.graph.node.insert(0, node("Concat", [half, half], ["pads"], axis=0))
    assert_same_as_the_graph(model)


@pytest.mark.parametrize(
    ("operator", "attribute", "value"),
    [
        ("Resize", "mode", "linear"),
        ("Resize", "nearest_mode", "ceil"),
        ("Resize", "coordinate_transformation_mode", "align_corners"),
        ("Pad", "mode", "wrap"),
        ("Conv", "dilations", [2, 2]),
        ("Conv", "group", 3),
        ("Conv", "strides", [1, 2]),
        ("Conv", "strides", [3, 3]),
        ("Conv", "pads", [1, 1, 1, 1]),
        ("Conv", "auto_pad", "SAME_UPPER"),
    ],
)
def test_an_attribute_that_the_kernels_lack_is_refused(operator, attribute, value):
    model = styles.family_net()
    changed = first(model, operator)
    others = [each for each in changed.attribute if each.name != attribute]
    editing.replace(changed.attribute, [*others, onnx.helper.make_attribute(attribute, value)])
    with pytest.raises(OtherFamily, match=operator):
        read_layers(model, MANIFEST)


@pytest.mark.parametrize(
    ("operator", "index", "value"),
    [
        ("Pad", 1, np.array([0, 0, 3, 3, 0, 0, 5, 5])),
        ("Pad", 2, np.float32(1)),
        ("Resize", 2, np.float32([1, 1, 2.5, 2.5])),
        ("Sub", 1, np.float32([1, 2, 3])),  # one for each column, not for each channel
        ("Add", 1, np.float32(1)),
        ("Add", 1, "input"),
        ("Add", 1, "Relu3"),  # of another size
    ],
)
def test_an_operand_that_the_kernels_lack_is_refused(operator, index, value):
    model = styles.family_net("constant")
    name = value if isinstance(value, str) else editing.add_constant(model.graph, "odd", value)
    first(model, operator).input[index : index + 1] = [name]
    with pytest.raises(OtherFamily, match=operator):
        read_layers(model, MANIFEST)


def test_a_number_less_the_picture_is_not_taken_for_the_picture_less_a_number():
    model = styles.family_net()
    first(model, "Sub").input.reverse()
    with pytest.raises(OtherFamily, match="Sub"):
        read_layers(model, MANIFEST)


def test_a_further_operator_is_named():
    model = styles.family_net()
    editing.append(model.graph, "Tanh")
    with pytest.raises(OtherFamily, match="Tanh"):
        read_layers(model, MANIFEST)


def test_sides_that_the_strides_would_not_divide_are_refused():
    with pytest.raises(OtherFamily, match=r"output\.multiple"):
        read_layers(styles.family_net(), models.style_manifest(output={"multiple": 6}))

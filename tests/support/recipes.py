import pytest


def recipe_for(manifest, precision):
    pytest.importorskip("tensorrt_rtx", reason="only TensorRT-RTX builds with no GPU")
    from foveate.backends.cuda.recipe import Recipe

    return Recipe(
        graph_sha256="",
        manifest=manifest,
        classes=0,
        versions="",
        gpu="",
        precision=precision,
        plugin=False,
        folded_stem=True,
        batch_sizes=[16],
        max_side=2048,
    )

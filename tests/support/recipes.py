import pytest


def rtx():
    pytest.importorskip("tensorrt_rtx", reason="only TensorRT-RTX builds with no GPU")
    from foveate.backends.cuda.engines.runtime import open_runtime

    return open_runtime("tensorrt-rtx")


def usual_library():
    """The one that `--runtime auto` tries first."""
    from foveate.backends.cuda.engines import libraries

    return libraries.choose("auto").libraries[0]


def new_plugin(runtime, **values):
    """An InstanceNorm plugin, made as TensorRT makes one."""
    from foveate.backends.cuda.engines import plugin

    fields = plugin._Fields(runtime.trt, **values)
    phase = runtime.trt.TensorRTPhase.BUILD
    return plugin.register(runtime).create_plugin("n", fields.collection, phase)


def recipe_for(manifest, precision):
    from foveate.backends.cuda.engines.recipe import Recipe

    return Recipe(
        digest="",
        manifest=manifest,
        runtime=rtx().name,
        versions="",
        gpu="",
        precision=precision,
        plugin=False,
        folded_stem=True,
        batch=16,
        max_side=2048,
    )

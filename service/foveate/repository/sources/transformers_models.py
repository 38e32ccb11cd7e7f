"""Models of the transformers library."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from PIL import Image

from foveate.errors import SetupError, one_line
from foveate.repository.labels import labels_from_json
from foveate.repository.sources import timm_models, zero_shot
from foveate.repository.sources.findings import Findings
from foveate.repository.sources.processors import processor_input
from foveate.repository.sources.pytorch import Network


def load_saved(location: str, config: dict[str, Any], found: Findings) -> Network:
    """`location` is ORG/NAME on the hub, or a folder."""
    transformers.logging.set_verbosity_error()  # what matters in its warnings is checked here
    transformers.logging.disable_progress_bar()
    architecture = (config.get("architectures") or [""])[0]
    if config.get("model_type") == "timm_wrapper":
        return _wrapped_timm(location, config, found)
    found.infer("assumed; see --task", task="classify")
    if found["task"] == "embed":
        module, rows = _embedder(location, architecture, found)
    elif "text_config" in config and "ImageClassification" not in architecture:
        whole = _trained(transformers.AutoModel, location, "a model of pictures and text")
        module, rows = zero_shot.classifier(whole, location, found), lambda m, planes: m(planes)
    else:
        kind = "a trained classifier (for embeddings, pass --task embed)"
        module = _trained(transformers.AutoModelForImageClassification, location, kind)
        rows = lambda m, planes: m(planes).logits  # noqa: E731
        found.infer("from config.json", task="classify")
        if not found["labels"]:
            found.infer("from config.json", labels=labels_from_json(module.config.id2label))
    return Network(module, rows, _processor(location, found))


def _wrapped_timm(location: str, config: dict[str, Any], found: Findings) -> Network:
    embeds = found["task"] == "embed"
    kind = transformers.AutoModel if embeds else transformers.AutoModelForImageClassification
    module = _trained(kind, location, "a trained model").timm_model
    module.pretrained_cfg = config.get("pretrained_cfg") or module.pretrained_cfg
    return timm_models.adopt(module, config, found)


def _load(kind: Any, location: str) -> tuple[Any, list[str]]:
    """The module, and the weights that its checkpoint lacks, which are filled at random."""
    module, report = kind.from_pretrained(
        location,
        output_loading_info=True,
        attn_implementation="eager",
        dtype=torch.float32,
        trust_remote_code=False,
    )
    return module, sorted(report["missing_keys"])


def _trained(kind: Any, location: str, what: str) -> Any:
    module, missing = _load(kind, location)
    if missing:
        raise SetupError(f"{location} is not {what}: it lacks {missing[0]}")
    return module


def _embedder(
    location: str, architecture: str, found: Findings
) -> tuple[Any, Callable[[Any, Any], Any]]:
    projects = architecture.endswith("VisionModelWithProjection")
    kind = getattr(transformers, architecture) if projects else transformers.AutoModel
    module, missing = _load(kind, location)
    if lacking := [key for key in missing if not key.startswith("pooler.")]:
        raise SetupError(f"{location} is not a trained model: it lacks {lacking[0]}")
    if projects:
        found.remarks.append("The embedding is the model's image_embeds")
        return module, lambda m, planes: m(planes).image_embeds
    if hasattr(module, "get_image_features"):
        found.remarks.append("The embedding is what the model's get_image_features gives")
        return module, zero_shot.image_features
    if missing:  # as in a ViT that was trained as a classifier
        found.remarks.append("The embedding is the class token, since the pooler has no weights")
        return module, lambda m, planes: m(planes).last_hidden_state[:, 0]
    found.remarks.append("The embedding is the model's pooler_output")
    return module, lambda m, planes: m(planes).pooler_output


def _processor(location: str, found: Findings) -> Callable[[Image.Image], Any] | None:
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(
            location, trust_remote_code=False
        )
    except OSError as error:
        if found.choices.input.keys() >= {"size", "mean", "std"}:
            return None
        raise SetupError(
            f"Can't read the image processor of {location}. Save it beside the model, "
            f"or pass --size, --resize, --mean and --std. {one_line(error)[:200]}"
        ) from None
    found.infer(f"from its {type(processor).__name__}", **processor_input(processor.to_dict()))
    return lambda picture: processor(picture, return_tensors="pt")["pixel_values"][0]

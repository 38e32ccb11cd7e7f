"""Models of the transformers library."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from PIL import Image

from foveate.errors import SetupError
from foveate.importing.sources import configs, timm_models, zero_shot
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings
from foveate.importing.sources.processors import processor_input
from foveate.importing.sources.pytorch import Network


def load_saved(location: str, config: dict[str, Any], found: Findings) -> Network:
    """`location` is ORG/NAME on the hub, or a folder."""
    transformers.logging.set_verbosity_error()  # what matters in its warnings is checked here
    transformers.logging.disable_progress_bar()
    architecture = configs.architecture_of(config)
    if config.get("model_type") not in transformers.CONFIG_MAPPING:
        raise SetupError(
            f"transformers has no model_type {config.get('model_type')!r}, and a model's own code "
            f"is not run. Export {location} to ONNX"
        )
    if config["model_type"] == "timm_wrapper":
        return _wrapped_timm(location, config, found)
    if found["task"] == "embed":
        network = _embedder(location, architecture, found)
    elif "text_config" in config and "ImageClassification" not in architecture:
        whole = _trained(transformers.AutoModel, location, "a model of pictures and text")
        network = Network(zero_shot.classifier(whole, location, found))
    else:
        network = _classifier(location, config, found)
    if config.get("num_channels") == 1:
        found.state("from config.json", channels="grey")
    transform = _processor(location, found)
    if isinstance(side := config.get("vision_config", config).get("image_size"), int):
        found.learn(Origin.IMPLIED, "from config.json", size=(side, side))
    return network._replace(transform=transform)


def _classifier(location: str, config: dict[str, Any], found: Findings) -> Network:
    mapping = transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
    if transformers.CONFIG_MAPPING[config["model_type"]] not in mapping:
        raise SetupError(
            f"{location} is a {config['model_type']} model, which does not classify pictures. "
            "If it takes a picture and gives an embedding, pass --task embed"
        )
    kind = "a trained classifier (for embeddings, pass --task embed)"
    module = _trained(transformers.AutoModelForImageClassification, location, kind)
    found.state("from config.json", task="classify")
    configs.read_classifier(config | {"id2label": module.config.id2label}, found)
    return Network(module, lambda m, planes: m(planes).logits)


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


def _embedder(location: str, architecture: str, found: Findings) -> Network:
    projects = architecture.endswith("VisionModelWithProjection")
    kind = getattr(transformers, architecture) if projects else transformers.AutoModel
    module, missing = _load(kind, location)
    if lacking := [key for key in missing if not key.startswith("pooler.")]:
        raise SetupError(f"{location} is not a trained model: it lacks {lacking[0]}")

    def embedding(what: str, rows: Callable[[Any, Any], Any]) -> Network:
        found.remarks.append(f"The embedding is {what}")
        return Network(module, rows)

    if projects:
        return embedding("the model's image_embeds", lambda m, planes: m(planes).image_embeds)
    if hasattr(module, "get_image_features"):
        return embedding("what the model's get_image_features gives", zero_shot.image_features)
    if module.main_input_name != "pixel_values":
        raise SetupError(f"{location} takes {module.main_input_name}, not pictures")
    if getattr(module.config, "mask_ratio", 0):
        module.config.mask_ratio = 0.0  # or it would hide patches at random, as in its training
        return embedding("the class token, with no patch hidden", _unmasked_token)
    if missing or not _pools(module):  # as in a ViT that was trained as a classifier
        what = "the class token, since the model has no trained pooler"
        return embedding(what, lambda m, planes: m(planes).last_hidden_state[:, 0])
    return embedding("the model's pooler_output", lambda m, planes: m(planes).pooler_output)


def _pools(module: Any) -> bool:
    config = module.config
    side = config.image_size if isinstance(getattr(config, "image_size", None), int) else 224
    with torch.no_grad():
        outputs = module(torch.zeros(1, getattr(config, "num_channels", 3), side, side))
    if getattr(outputs, "pooler_output", None) is not None:
        return True
    if any("cls_token" in name for name, _ in module.named_parameters()):
        return False
    raise SetupError(
        f"A {config.model_type} model has no pooler and no class token. "
        "Export it to ONNX with the pooling that you want"
    )


def _unmasked_token(module: Any, planes: Any) -> Any:
    """Gives a masked autoencoder's class token. Without `noise` it would shuffle the patches."""
    patches = module.embeddings.patch_embeddings.num_patches
    in_order = torch.arange(patches, dtype=planes.dtype).expand(planes.shape[0], -1)
    return module(planes, noise=in_order).last_hidden_state[:, 0]


def _processor(location: str, found: Findings) -> Callable[[Image.Image], Any] | None:
    kind = transformers.AutoImageProcessor
    try:
        processor = kind.from_pretrained(location, trust_remote_code=False)
    except OSError:  # with none saved, what it would say is asked
        return None
    reason = f"from its {type(processor).__name__}"
    found.offer_input(Origin.STATED, reason, **processor_input(processor.to_dict()))
    return lambda picture: processor(picture, return_tensors="pt")["pixel_values"][0]

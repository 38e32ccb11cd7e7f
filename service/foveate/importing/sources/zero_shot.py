"""Makes an ordinary classifier of CLIP or SigLIP, by running its text tower once."""

from typing import Any

import torch
import transformers

from foveate.errors import SetupError
from foveate.importing.sources import prompts
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings

_PROMPT = "This is a photo of {}."
_TEXTS_AT_ONCE = 64
_TEXTS_CHECKED = 4


def classifier(whole: Any, location: str, found: Findings) -> Any:
    if not found["labels"]:
        raise SetupError(
            f"{location} compares pictures with text: pass --labels FILE with the things to "
            "look for, or --task embed"
        )
    family = whole.config.model_type
    siglip = "siglip" in family
    found.state(f"a {family} model, with labels to look for", task="classify", zero_shot=family)
    reason = f"as transformers' zero-shot pipeline does for {family}"
    found.learn(Origin.IMPLIED, reason, prompt=_PROMPT)
    # Clients' thresholds need an activation that stays. But SigLIP's sigmoid suits no other family.
    is_foreign = found["activation"] == "sigmoid" and found["stored_family"] != family
    origin = Origin.STATED if is_foreign else Origin.IMPLIED
    found.learn(origin, f"as {family} was trained", activation="sigmoid" if siglip else "softmax")
    if "{}" not in found["prompt"]:
        raise SetupError('--prompt needs {} where the label goes, as in "a photo of {}"')
    if found.origin("labels") > found.origin("prompts"):  # they went with other labels
        found.forget("prompts")
    if own_prompts := sum(map(bool, found["prompts"] or [])):
        found.remarks.append(f"Labels with a prompt of their own: {own_prompts}")
    texts = prompts.texts(found["labels"], found["prompt"], found["prompts"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(location, trust_remote_code=False)
    # SigLIP pools the last position, and was trained with every text padded to this length.
    padding = {"padding": "max_length", "max_length": 64, "truncation": True}

    def tokens(some: list[str]) -> Any:
        return tokenizer(some, return_tensors="pt", **(padding if siglip else {"padding": True}))

    with torch.no_grad():
        parts = (texts[i : i + _TEXTS_AT_ONCE] for i in range(0, len(texts), _TEXTS_AT_ONCE))
        features = [_pooled(whole.get_text_features(**tokens(part))) for part in parts]
        module = _Classifier(whole, torch.cat(features))
        side = whole.config.vision_config.image_size
        planes = torch.rand(1, 3, side, side, generator=torch.Generator().manual_seed(0))
        own = whole(pixel_values=planes, **tokens(texts[:_TEXTS_CHECKED])).logits_per_image
        if not torch.allclose(module(planes)[:, :_TEXTS_CHECKED], own, atol=1e-2):
            raise SetupError(f"{location} does not score texts as CLIP and SigLIP do")
    return module


def image_features(whole: Any, planes: Any) -> Any:
    return _pooled(whole.get_image_features(pixel_values=planes))


def _pooled(features: Any) -> Any:
    return getattr(features, "pooler_output", features)  # transformers 4 gives the tensor itself


def _unit(rows: Any) -> Any:
    return rows / rows.norm(dim=-1, keepdim=True)


class _Classifier(torch.nn.Module):  # type: ignore[misc]
    """The image tower, and a linear layer whose weights are the texts' embeddings."""

    def __init__(self, whole: Any, text_features: Any) -> None:
        super().__init__()
        self.whole = whole
        self.register_buffer("weights", (_unit(text_features) * whole.logit_scale.exp()).T)
        self.bias = float(getattr(whole, "logit_bias", 0))

    def forward(self, planes: Any) -> Any:
        return _unit(image_features(self.whole, planes)) @ self.weights + self.bias

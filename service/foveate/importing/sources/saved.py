"""A model that timm or transformers saved with its config: in a folder, or on huggingface.co."""

from pathlib import Path

from foveate.importing.catalogue import download
from foveate.importing.sources import configs
from foveate.importing.sources.findings import Findings
from foveate.importing.sources.pytorch import Network
from foveate.repository.manifest import Source


def load_saved(place: Path | Source, found: Findings) -> Network:
    if isinstance(place, Source):
        location, scheme, path = place.repo, "hf-hub", download(place, "config.json")
    else:
        location, scheme, path = str(place), "local-dir", place / "config.json"
    config = configs.read_json(path)
    configs.refuse_unserved(config)
    if "model_type" not in config and config.keys() & {"pretrained_cfg", "architecture"}:
        from foveate.importing.sources import timm_models

        return timm_models.load_saved(f"{scheme}:{location}", config, found)
    from foveate.importing.sources import transformers_models

    return transformers_models.load_saved(location, config, found)

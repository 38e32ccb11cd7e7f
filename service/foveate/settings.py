"""Every setting. Each is a flag of `foveate serve` and a FOVEATE_* variable."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_cache_path, user_data_path
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from foveate.errors import SetupError, explain

MIB = 2**20


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _split_keys(value: object) -> object:
    if not isinstance(value, str):
        return value
    keys = [key.strip() for key in re.split(r"[,\r\n]", value.replace("\ufeff", ""))]
    if not any(keys):
        raise ValueError("it holds no key. For a service that is open, leave it unset")
    if any(word.startswith("#") for key in keys for word in key.split()):
        raise ValueError("it holds a comment, or a key with a word that starts with #")
    return [key for key in keys if key]


Words = Annotated[list[str], BeforeValidator(_split)]
Sizes = Annotated[list[PositiveInt], BeforeValidator(_split)]
Keys = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_split_keys)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    host: str = "127.0.0.1"
    """Address to listen on."""
    port: int = Field(8000, ge=0, le=65535)
    """Port to listen on; 0 picks a free one."""
    grpc_port: int | None = Field(None, ge=0, le=65535)
    """Port for the Open Inference Protocol over gRPC, which is off without one."""
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*/?$")
    """Prefix under which a proxy offers the service, such as /vision."""
    device: str = Field("auto", pattern=r"^(auto|cpu(:\d+(,\d+)*)?|cuda(:\d+(,\d+)*)?)$")
    """auto, cpu, cuda, or a list such as cuda:0,1 with one worker for each entry."""
    workers: PositiveInt | None = None
    """Number of front ends; by default it follows the CPU quota."""
    models: Path = user_data_path("foveate") / "models"
    """Folder with one folder per model."""
    pull: Words = []
    """Catalogue models to download into that folder if it lacks them, separated by commas."""
    cache: Path = user_cache_path("foveate")
    """Folder for built engines."""
    cache_mib: PositiveInt = 8192
    """Size of the engine cache. Beyond it, the engines that were used longest ago are deleted."""
    default_model: str | None = Field(None, min_length=1)
    """Model for requests that name none; by default the one that the folder records."""

    runtime: Literal["auto", "tensorrt", "tensorrt-rtx"] = "auto"
    """What runs models on a GPU. auto takes TensorRT, and TensorRT-RTX if that fails."""
    decoder: Literal["auto", "cuda", "cpu"] = "auto"
    """What decodes pictures: auto, cuda (the GPU, where it can) or cpu (the front ends)."""
    batch_sizes: Sizes = Field([1, 4, 16, 32, 64], min_length=1)
    """Batch sizes that classifiers and embedders are built for on a GPU."""
    spin_ms: float = Field(3, ge=0, le=100)
    """How long to poll, not sleep, around a lone request that is quicker than this."""

    max_body_mib: PositiveFloat = 64
    """Largest request body."""
    max_megapixels: PositiveFloat = 210
    """Largest picture, judged from its header."""
    max_files: PositiveInt = 256
    """Most pictures in one request."""
    max_views: PositiveInt = 256
    """Most views in one request to /analyze: its models times its boxes."""
    max_predictions: PositiveInt = 1_000_000
    """Most predictions in one reply."""
    max_side: int = Field(2048, ge=64, le=4096)
    """Longest side that /stylize returns."""
    request_timeout: PositiveFloat = 30
    """Seconds that a request may take, upload included."""
    max_requests: PositiveInt = 2048
    """Most requests in flight. One to /analyze counts once for each of its views."""
    queue_mib: PositiveInt = 2048
    """Budget for uploads and unsent replies in memory, and the same again for shared memory."""
    decode_megapixels: PositiveInt = 512
    """Budget for pixels that the front ends are decoding."""
    gpu_megapixels: int = Field(340, ge=68)
    """Budget for decoded pixels and the decoders' scratch memory on each GPU."""
    hang_timeout: PositiveFloat = 20
    """Seconds without progress after which a worker or a front end is replaced."""

    api_keys: Keys = Field([], repr=False)
    """Bearer tokens, separated by commas or line ends. With none, the service is open."""
    tls_cert: Path | None = None
    """PEM file with the certificate and its chain. It turns on TLS for HTTP and gRPC."""
    tls_key: Path | None = None
    """PEM file with the certificate's private key."""
    cors_origins: Words = []
    """Origins whose pages may call the service, separated by commas."""
    model_control: bool = False
    """Let clients load and unload models."""
    log_format: Literal["plain", "json"] = "plain"
    """plain or json."""
    access_log: bool = False
    """Log every request, not only the refused ones."""

    def __init__(self, **given: Any) -> None:
        """What is given wins over its variable."""
        try:
            super().__init__(**_variables() | given)
        except ValidationError as error:
            faults = error.errors()
            for fault in faults:
                name = str(fault["loc"][0])
                fault["loc"] = (flag(name) if name in given else variable(name),)
            raise SetupError(explain(faults)) from None

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mib * MIB)

    def share(self, budget: int) -> int:
        """One front end's part of a budget for the whole service."""
        return math.ceil(budget / (self.workers or 1))


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def variable(name: str) -> str:
    return f"FOVEATE_{name.upper()}"


def _variables() -> dict[str, str]:
    environment = {name.upper(): value for name, value in os.environ.items()}
    found = {}
    for name in Settings.model_fields:
        value = environment.get(variable(name))
        # Kubernetes sets NAME_PORT to such an address for each Service, as for one named foveate.
        if value is None or value.startswith("tcp://"):
            continue
        if value or name == "api_keys":  # a secret that came out empty must not open the service
            found[name] = value
    return found

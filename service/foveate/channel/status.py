"""What a worker tells the front ends about itself and its models."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from foveate.core.models import ModelKey
from foveate.repository.manifest import Manifest
from foveate.repository.versions import Trial
from foveate.tasks import TaskName


class VersionStatus(BaseModel):
    """One version that a worker has ready."""

    key: ModelKey
    manifest: Manifest
    labels: list[str]
    batch_sizes: list[int]
    runtime: str
    precision: str
    instance_norm: str | None
    fallbacks: dict[str, str]


class TrialStatus(Trial):
    comparisons: int = 0
    agreements: int = 0


class ModelStatus(BaseModel):
    name: str
    tasks: list[TaskName] = []
    """It is empty while its manifest can't be read."""
    number: int = 0
    """Counts the names from 0, the same way in every process."""
    state: Literal["loading", "ready", "failed"] = "loading"
    detail: str | None = None
    """It gives the progress of a first load, or says why the last load failed."""
    versions: list[VersionStatus] = []
    """The default comes first. There are none unless the model is ready."""
    since: int = 0
    """This request to load the model brought these versions."""
    trial: TrialStatus | None = None
    awaited: bool = False
    """The service is not ready while this is loading."""


class Receipt(NamedTuple):
    """Answers a request to load or unload a model, and all earlier ones."""

    request: int
    error: str | None
    """It says why a load has not come about."""


class WorkerStatus(BaseModel):
    pid: int
    device: str
    runtime: str
    decoders: list[str] | None = None
    """It is None until they have opened, which is before any model is ready."""
    fallbacks: dict[str, str] = {}
    defaults: dict[TaskName, str] = {}
    """A default is named whether or not it is loaded."""
    models: dict[str, ModelStatus] = {}
    receipts: dict[str, Receipt] = {}

"""A model that is on the device, as the loop knows it."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from foveate.backends.base import Model
from foveate.repository.store import StoredModel
from foveate.tasks.agreement import Agreement


class ModelKey(NamedTuple):
    """Identifies a served model."""

    name: str
    version: str
    digest: str
    """The digest covers the bytes that were checked."""

    @property
    def id(self) -> int:
        """A job calls the model by this number."""
        return int.from_bytes(hashlib.sha256(repr(tuple(self)).encode()).digest()[:7])


@dataclass(eq=False)
class LoadedModel:
    """Each job refers to its models, so a model may be closed once nothing refers to this."""

    key: ModelKey
    model: Model
    stored: StoredModel
    shadow: "Shadow | None" = None


@dataclass(eq=False)
class Shadow:
    """A version that also runs on a share of another's pictures, and answers nobody."""

    loaded: LoadedModel
    percent: float
    comparisons: int = 0
    agreements: int = 0
    judges: dict[str, Agreement] = field(default_factory=dict)
    """Each head that has been compared has one."""

"""Python clients for a foveate service."""

from foveate.client.asynchronous import AsyncClient
from foveate.client.blocking import Client
from foveate.client.connection import Unreachable
from foveate.client.replies import (
    Analysis,
    Classification,
    Embedding,
    Labels,
    Model,
    Prediction,
    StyledPicture,
    ViewResult,
)
from foveate.client.streams import Outcome
from foveate.images.sources import Picture

__all__ = [
    "Analysis",
    "AsyncClient",
    "Classification",
    "Client",
    "Embedding",
    "Labels",
    "Model",
    "Outcome",
    "Picture",
    "Prediction",
    "StyledPicture",
    "Unreachable",
    "ViewResult",
]

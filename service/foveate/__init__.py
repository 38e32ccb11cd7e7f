"""An image-inference service: pictures in; labels, embeddings or stylized pictures out."""

import importlib
import os
from typing import TYPE_CHECKING

__version__ = "0.4.0"
__all__ = ["AsyncClient", "Client", "Predictor", "start"]

# ONNX Runtime reports to Microsoft on each model that it loads, unless this is set before it is
# imported. Its own function to turn that off comes too late.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from foveate.client import AsyncClient, Client
    from foveate.client.private import start
    from foveate.library.predictor import Predictor
else:
    # Every process of the service imports this package, and none of them needs a client.
    _HOMES = {
        "AsyncClient": "client",
        "Client": "client",
        "Predictor": "library.predictor",
        "start": "client.private",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'foveate' has no attribute {name!r}")
        return getattr(importlib.import_module(f"foveate.{_HOMES[name]}"), name)

    def __dir__():
        return [*globals(), *_HOMES]

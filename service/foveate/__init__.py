"""An image-inference service: pictures in, labels or stylized pictures out."""

__version__ = "0.1.0"

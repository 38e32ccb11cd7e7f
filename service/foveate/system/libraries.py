"""Sets up the picture libraries for a process that is foveate's own.

These settings are global, so a program that only imports foveate keeps its own. No decoded pixel
depends on them.
"""

import logging
import os
import warnings

from PIL import Image

OPENCV_ENVIRONMENT = {
    "OPENCV_FOR_THREADS_NUM": "1",  # each picture has a thread already, and OpenCV's own would spin
    "OPENCV_LOG_LEVEL": "SILENT",
}


def configure() -> None:
    """Call this before OpenCV is imported, which is when it reads its variables."""
    os.environ.update(OPENCV_ENVIRONMENT)
    Image.MAX_IMAGE_PIXELS = None  # the setting max_megapixels takes its place
    # Remarks on an upload's metadata are no news to the operator.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)

"""Times a JPEG decoder on CUDA cores by itself, from files in host memory to pixels."""

import argparse
import statistics
import time
from pathlib import Path

from bench import jpeg_files
from bench.device import DeviceBatch
from bench.jpeg_device import DeviceDecoder


def batched(jpegs, size):
    return [jpegs[first : first + size] for first in range(0, len(jpegs) - size + 1, size)]


def baseline_workloads(data):
    photos = jpeg_files.photos(data)
    cameras = [jpeg_files.camera_file(photos, seed) for seed in range(4)]
    return {
        "photos, 32 at once": batched(photos, 32),
        "a lone photo": batched(photos, 1),
        "camera files, 4 at once": [cameras],
        "a lone camera file": batched(cameras, 1),
        "the same with restart markers": [[jpeg_files.camera_file(photos, 0, restart_mcus=250)]],
        "a lone 12 MP product shot": [[jpeg_files.encode(jpeg_files.product_shot(4000, 3000))]],
    }


def progressive_workloads(data):
    originals = jpeg_files.photos(data)
    photos = [jpeg_files.as_progressive(photo) for photo in originals]
    camera = jpeg_files.camera_file(originals, 0, progressive=True)
    shot = jpeg_files.encode(jpeg_files.product_shot(4000, 3000), progressive=True)
    return {
        "photos, 256 at once": batched(photos * 2, 256),
        "photos, 32 at once": batched(photos, 32),
        "a lone photo": batched(photos, 1),
        "the largest photo": [[max(photos, key=lambda photo: len(photo.data))]],
        "a lone camera file": [[camera]],
        "a lone 12 MP product shot": [[shot]],
    }


def measure(batches, device, seconds):
    """Decodes one batch at a time, and every batch equally often."""
    placed = [DeviceBatch(device.claims(batch), scratch_is_shared=True) for batch in batches]
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        for each in placed:
            start = time.perf_counter()
            each.run(device.decoder)
            times.append(time.perf_counter() - start)
            if each.batch.statuses.any():
                raise RuntimeError("The decoder declined a picture")
    rate = len(batches[0]) / statistics.mean(times)
    return f"{rate:7,.0f}/s, median batch {statistics.median(times) * 1e3:6.2f} ms"


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.jpeg_rate", description=__doc__)
    parser.add_argument("--data", type=Path, default=jpeg_files.DATA, help="holds photos/")
    parser.add_argument("--progressive", action="store_true", help="time that decoder")
    parser.add_argument("--seconds", type=float, default=2, help="of one run")
    arguments = parser.parse_args()
    progressive = arguments.progressive
    workloads = progressive_workloads if progressive else baseline_workloads
    for name, batches in workloads(arguments.data).items():
        result = measure(batches, DeviceDecoder(progressive), arguments.seconds)
        print(f"{name:30} {result}", flush=True)


if __name__ == "__main__":
    main()

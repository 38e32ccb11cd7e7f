"""Gives a JPEG decoder on CUDA cores mutated files, in batches beside good ones.

It fails if a good file's pixels change, or if a mutated file is decoded to other pixels than
Pillow's. Run it under `compute-sanitizer --tool memcheck --error-exitcode 9` too.
"""

from bench import fuzzing, jpeg_files, jpeg_scripts


def baseline_files(seed=0):
    """The few large ones are long enough for every stage to need several thread blocks."""
    return jpeg_files.assorted(500, 72, seed) + jpeg_files.assorted(10, 600, seed)


def progressive_files(seed=0, scripts=250):
    """In the few large ones, the readers of different scans wait for each other."""
    small, large = (jpeg_files.assorted(*each, seed, True) for each in ((250, 72), (10, 300)))
    return small + large + jpeg_scripts.assorted(scripts, 72, seed)


def fuzz(decode, originals, count, batch_size, seed=0):
    kind = fuzzing.Format(jpeg_files.mutated, jpeg_files.pillow_bgr)
    return fuzzing.fuzz(decode, kind, originals, count, batch_size, seed)


def main():
    from bench.jpeg_device import DeviceDecoder

    parser = fuzzing.parser("bench.jpeg_fuzz", __doc__)
    parser.add_argument("--progressive", action="store_true", help="try that decoder")
    arguments = parser.parse_args()
    originals = (progressive_files if arguments.progressive else baseline_files)(arguments.seed)
    decode = DeviceDecoder(progressive=arguments.progressive)
    return fuzzing.report(fuzz(decode, originals, arguments.count, arguments.batch, arguments.seed))


if __name__ == "__main__":
    raise SystemExit(main())

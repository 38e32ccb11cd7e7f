"""Gives the PNG decoder on CUDA cores mutated files, in batches beside good ones.

It fails if a good file's pixels change, or if a mutated file is decoded to other pixels than the
CPU's. Run it under `compute-sanitizer --tool memcheck --error-exitcode 9` too.
"""

from bench import fuzzing, png_files


def fuzz(decode, count, batch_size, seed=0):
    """The few large files are long enough for every stage to take several turns."""
    originals = png_files.assorted(200, 72, seed) + png_files.assorted(6, 600, seed)
    kind = fuzzing.Format(png_files.mutated, png_files.cpu_bgr)
    return fuzzing.fuzz(decode, kind, originals, count, batch_size, seed)


def on_the_gpu():
    """Makes a function that gives each file's BGR pixels, or None if it is declined."""
    from bench import device
    from foveate.backends.cuda.decoders.png.decoder import PngDecoder

    decoder = PngDecoder()
    return lambda files: device.decode(decoder, [png_files.claim(file) for file in files])


def main():
    arguments = fuzzing.parser("bench.png_fuzz", __doc__).parse_args()
    return fuzzing.report(fuzz(on_the_gpu(), arguments.count, arguments.batch, arguments.seed))


if __name__ == "__main__":
    raise SystemExit(main())

"""Gives the WebP decoder on CUDA cores mutated files, in batches beside good ones.

It fails if a good file's pixels change, or if a mutated file is decoded to other pixels than the
CPU's. Run it under `compute-sanitizer --tool memcheck --error-exitcode 9` too.
"""

from bench import fuzzing, webp_files


def fuzz(decode, count, batch_size, seed=0):
    """The few large files keep all the stages at work at once."""
    originals = webp_files.assorted(200, 72, seed) + webp_files.assorted(6, 300, seed)
    kind = fuzzing.Format(webp_files.mutated, webp_files.cpu_bgr)
    return fuzzing.fuzz(decode, kind, originals, count, batch_size, seed)


def on_the_gpu():
    """Makes a function that gives each file's BGR pixels, or None if it is declined."""
    from bench import device
    from foveate.backends.cuda.decoders.webp.decoder import WebpDecoder

    decoder = WebpDecoder()
    return lambda files: device.decode(decoder, [webp_files.claim(file) for file in files])


def main():
    arguments = fuzzing.parser("bench.webp_fuzz", __doc__).parse_args()
    return fuzzing.report(fuzz(on_the_gpu(), arguments.count, arguments.batch, arguments.seed))


if __name__ == "__main__":
    raise SystemExit(main())

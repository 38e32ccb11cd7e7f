"""A Predictor is a good guest in its program."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import foveate
from tests.support.pictures import JPEG, card, encoded
from tests.support.server import wait_for


@contextmanager
def program(folder, tmp_path, code):
    """`pictures` has a file of each of several formats, and `load()` makes a Predictor."""
    for kind in ("JPEG", "PNG", "WEBP", "HEIF", "TIFF"):
        (tmp_path / f"picture.{kind}").write_bytes(encoded(card(), kind))
    start = f"""
        import glob, itertools, foveate
        pictures = glob.glob("{tmp_path}/picture.*")
        load = lambda: foveate.Predictor("quadrants", models="{folder}", batch_sizes=[1])
    """
    command = [sys.executable, "-c", dedent(start) + dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as running:
        try:
            yield running
        finally:
            running.kill()


def complaints(running):
    said = running.communicate(timeout=200)[1].splitlines()
    return [line for line in said if "No NVIDIA GPU" not in line]


def test_it_leaves_the_hosts_settings_alone_and_has_no_socket_or_child(folder, tmp_path):
    code = """
        import cv2, gc, logging, os, psutil, signal, sys, warnings
        from PIL import Image

        def settings():
            return (
                dict(os.environ), [*map(signal.getsignal, signal.valid_signals())],
                logging.root.handlers[:], logging.root.level, logging.getLogger("foveate").level,
                Image.MAX_IMAGE_PIXELS, cv2.getNumThreads(), sys.getswitchinterval(),
                gc.get_threshold(), gc.get_freeze_count(), os.nice(0),
            )

        before = settings()
        with load() as predictor:
            assert not any(predictor.predict(pictures)["error"])
            assert settings() == before, [(a, b) for a, b in zip(before, settings()) if a != b]
            assert not psutil.Process().children() + psutil.Process().net_connections("inet")
    """
    with program(folder, tmp_path, code) as running:
        assert (complaints(running), running.returncode) == ([], 0)


def test_ctrl_c_ends_a_call_and_the_predictor_goes_on(folder, tmp_path):
    code = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & ignores it

        def endless():
            print("begun", flush=True)
            yield from itertools.cycle(pictures)

        predictor = load()
        try:
            predictor.predict(endless())
        except KeyboardInterrupt:
            print(predictor.predict(pictures, top_k=1)["label"].ravel().tolist(), flush=True)
    """
    with program(folder, tmp_path, code) as running:
        assert running.stdout.readline() == "begun\n"
        running.send_signal(signal.SIGINT)
        assert running.stdout.readline() == f"{['r se'] * 5}\n"
        assert (complaints(running), running.returncode) == ([], 0)


def test_no_moment_of_a_call_is_a_bad_one_for_ctrl_c(folder, tmp_path):
    """Python raises a signal's error as a built-in function returns, so each return gets a turn."""
    code = """
        import sys

        def interrupt(frame, event, function):
            if event == "c_return" and next(returns) == moment:
                raise KeyboardInterrupt

        with load() as predictor:
            for moment in itertools.count():
                returns = itertools.count()
                try:
                    sys.setprofile(interrupt)
                    predictor.predict(pictures[:1])
                    sys.setprofile(None)
                    break
                except KeyboardInterrupt:
                    assert not any(predictor.predict(pictures[:1])["error"])
        assert moment > 50
    """
    with program(folder, tmp_path, code) as running:
        assert (complaints(running), running.returncode) == ([], 0)


def test_python_exits_quietly_in_the_middle_of_a_stream(folder, tmp_path):
    code = """
        stream = load().stream(itertools.cycle(pictures))
        for _ in range(5):
            next(stream)
    """
    with program(folder, tmp_path, code) as running:
        assert (complaints(running), running.returncode) == ([], 0)


def test_a_forked_child_is_told_and_does_not_hang(folder, tmp_path):
    code = """
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        predictor = load()
        if not os.fork():
            try:
                predictor.predict(pictures)
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        assert not any(predictor.predict(pictures)["error"])
    """
    with program(folder, tmp_path, code) as running:
        assert "does not survive a fork" in running.stdout.readline()
        assert (complaints(running), running.returncode) == ([], 0)


def test_it_works_inside_an_event_loop_as_in_a_notebook(quadrants):
    async def cell():
        return quadrants.predict([JPEG], top_k=1)["label"].tolist()

    assert asyncio.run(cell()) == [["r se"]]


def test_one_that_is_dropped_gives_back_its_threads_and_memory(folder):
    def held():
        files = (os.path.realpath(each) for each in Path("/proc/self/fd").iterdir())
        threads = [each for each in threading.enumerate() if each.name.startswith("foveate")]
        return {*threads}, sum("foveate-staging" in name for name in files)

    gc.collect()  # or what an earlier test has left would count
    threads, stagings = held()
    predictor = foveate.Predictor("quadrants", models=folder, batch_sizes=[1])
    predictor.predict([JPEG, encoded(card(), "BMP")] * 20)
    assert held()[0] - threads and held()[1] > stagings
    del predictor
    gc.collect()
    wait_for(lambda: not held()[0] - threads and held()[1] == stagings)


def test_onnx_runtime_is_told_to_send_no_telemetry():
    """No model is loaded here, so nothing is sent even if this fails."""
    code = "import foveate, os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    unset = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=unset) == b"1\n"

"""The child processes that read a long job's files change no answer."""

import os
from contextlib import closing

import numpy as np
import psutil
import pytest

from foveate.backends.devices import open_backend
from foveate.library.choosing import stored_model
from foveate.library.columns import columns_of
from foveate.library.pictures import Span, taken
from foveate.library.session import Session
from foveate.library.stagers import Stagers
from foveate.library.staging import Staging
from foveate.settings import MIB, Settings
from foveate.tasks.base import Selection
from tests.support.columns import seen
from tests.support.pictures import JPEG, assert_close, card, encoded, numbered


@pytest.fixture
def session(folder):
    settings = Settings(models=folder, batch_sizes=[1, 16], max_body_mib=32)
    with closing(Session(stored_model(settings, "quadrants"), settings, stagers=2)) as session:
        yield session


@pytest.fixture
def staged(monkeypatch):
    """Collects what the stagers have taken."""
    noted, read = [], Stagers.read

    def noting(*arguments):
        noted.extend(filter(None, outcomes := read(*arguments)))
        return outcomes

    monkeypatch.setattr(Stagers, "read", noting)
    return noted


def predict(session, pictures):
    selections = (Selection(*session.stored.signature.heads, 13),)
    results = [each for batch in session.results(pictures, selections) for each in batch]
    return columns_of(results, session.stored, selections)


def saved(folder, files):
    paths = [folder / f"{number}.jpg" for number in range(len(files))]
    for path, file in zip(paths, files, strict=True):
        path.write_bytes(file)
    return paths


def stagers():
    children = psutil.Process().children()
    return [each for each in children if "foveate.library.stagers" in each.cmdline()]


def test_each_file_keeps_its_own_answer(session, staged, tmp_path):
    """Some have long tails, so that batches overflow. Others are not for a stager."""
    kinds = [("JPEG", 0), ("BMP", 0), ("JPEG", 7), ("PNG", 0), ("JPEG", 15), ("JPEG", 21)]
    kinds += [("WEBP", 0), ("HEIF", 0)]
    files = [
        encoded(card(corners=numbered(number)), kind) + bytes(mib * MIB)
        for number, (kind, mib) in enumerate([*kinds, *[("JPEG", 0)] * 12])
    ]
    (shard := tmp_path / "shard").write_bytes(b"head" + files[-1] + files[0])
    pictures = [*saved(tmp_path, files[:-2]), files[-2], Span(str(shard), 4, len(files[-1]))]
    assert_close(
        seen(predict(session, pictures * 16)), [*map(numbered, range(len(files)))] * 16, 14
    )
    assert staged


def test_a_bad_file_gets_the_same_refusal(session, quadrants, staged, tmp_path):
    declined = JPEG[:-300] + b"\xff\xd9"
    os.mkfifo(pipe := tmp_path / "pipe.jpg")
    paths = saved(tmp_path, [JPEG, JPEG[:-300], declined, b"%PDF-1.7", b""])
    paths += [pipe, tmp_path, tmp_path / "gone.jpg", "a\0.jpg"]
    expected = list(quadrants.predict(paths)["error"])
    assert expected.count(None) == 1
    assert list(predict(session, paths * 30)["error"]) == expected * 30
    assert staged


def test_a_descriptors_path_never_leads_to_the_staging(tmp_path):
    """The second time, the staging starts with a JPEG that a stager would take."""
    paths = [*saved(tmp_path, [JPEG]), *(f"/dev/fd/{fd}" for fd in range(3, 9))]
    staging = Staging(open_backend("cpu", Settings()))
    with closing(Stagers(1)) as one, closing(staging):
        for _ in range(2):
            photo, *others = one.read([*taken(paths, None)], staging, ["cpu"], 32 * MIB)
            assert photo.size == len(JPEG) and others == [None] * 6


def test_a_job_outlives_its_stagers_and_says_so(session, tmp_path, caplog):
    paths = saved(tmp_path, [encoded(card(corners=numbered(n))) for n in range(8)]) * 32
    before = seen(predict(session, paths))
    for stager in stagers():
        stager.kill()
    np.testing.assert_allclose(seen(predict(session, paths)), before, atol=1)
    assert caplog.text.count("reads files was killed by SIGKILL") == 2


def test_they_end_with_the_session(session):
    assert len(children := stagers()) == 2
    session.close()
    assert not any(child.is_running() for child in children)

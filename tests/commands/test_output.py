"""A job that was cut off at any byte goes on to the very file that it would have written."""

import json
import os

import numpy as np
import pytest

from foveate.commands.outputs.output import FileOutput, opened
from foveate.commands.outputs.record import JobRecord
from foveate.commands.outputs.vectors import vector_output
from foveate.commands.results import Csv, FileResult, JsonLines, Table
from foveate.errors import SetupError

NAMES = ["bad.jpg", '=a,"b"\n.jpg', "caf\udce9é.jpg", "twice.jpg", "worse.jpg", "twice.jpg"]
PREDICTIONS = [(index, "=a,\nb", 0.5) for index in range(2)]
RECORD = JobRecord(command="any", model="m", version="1", digest="d", options={})


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # these tests run thousands of jobs


def finish(output, answer):
    with output.writing(RECORD.model_copy(), ask=lambda files: []):
        for number, file in enumerate(NAMES):
            if not output.holds(file):
                fields = {"error": "No."} if number in (0, 4) else answer(number)
                output.write([FileResult(file, **fields)])
    assert (output.count, output.failures) == (6, 2)


def classify(path, format):
    with opened(path, resume=True) as file:
        finish(
            FileOutput(path, format, file),
            lambda number: {"predictions": PREDICTIONS[: number % 3]},
        )
    return path.read_bytes()


def embed(path):
    with vector_output(path, resume=True) as output:
        finish(output, lambda number: {"embedding": np.array([number, 1], np.float32)})


@pytest.mark.parametrize("format", [JsonLines("predictions"), Csv()])
def test_text_cut_at_any_byte(tmp_path, format):
    whole = classify(path := tmp_path / "out", format)
    for end in range(len(whole) + 1):
        path.write_bytes(whole[:end])
        assert classify(path, format) == whole


def test_an_array_or_its_index_cut_at_any_byte(tmp_path):
    embed(array := tmp_path / "v.npy")
    index = tmp_path / "v.files.jsonl"
    nan = [np.nan] * 2
    np.testing.assert_equal(np.load(array), [nan, [1, 1], [2, 1], [3, 1], nan, [5, 1]])
    lines = map(json.loads, index.read_text().splitlines())
    assert [(line["row"], line["file"]) for line in lines] == list(enumerate(NAMES))

    whole = {path: path.read_bytes() for path in (array, index)}
    cuts = [(index, end) for end in range(len(whole[index]))]
    cuts += [(array, -short) for short in range(1, 6 * 2 * 4 + 1)]
    for path, end in cuts:
        path.write_bytes(whole[path][:end])
        embed(array)
        assert {path: path.read_bytes() for path in whole} == whole


@pytest.mark.parametrize(
    "held",
    [b"\xff\xd8\xff", b"my notes", Csv.header.encode(), b'{"file": "a", "embedding": [1]}\n'],
)
def test_a_file_from_elsewhere_is_left_whole(tmp_path, held):
    (path := tmp_path / "out").write_bytes(held)
    with pytest.raises(SetupError, match="Can't resume"):
        classify(path, JsonLines("predictions"))
    assert path.read_bytes() == held


def test_an_array_with_no_index_is_left_whole(tmp_path):
    np.save(path := tmp_path / "v.npy", np.ones((3, 2), np.float32))
    with pytest.raises(SetupError, match=r"v\.files\.jsonl, is missing"):
        embed(path)
    assert np.load(path).shape == (3, 2)


@pytest.mark.parametrize("resume", [False, True])
def test_the_index_of_an_array_that_was_moved_is_left_whole(tmp_path, resume):
    embed(path := tmp_path / "v.npy")
    path.rename(tmp_path / "kept.npy")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(SetupError, match="index of an earlier"), vector_output(path, resume):
        pass
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_stray_quote_is_not_taken_for_a_cut(tmp_path):
    whole = classify(path := tmp_path / "out", Csv())
    path.write_bytes(damaged := whole.replace(b'"No."', b'"No.', 1))
    with pytest.raises(SetupError, match="Can't resume"):
        classify(path, Csv())
    assert path.read_bytes() == damaged


def test_two_jobs_never_share_a_file(tmp_path):
    with opened(tmp_path / "out", resume=True), pytest.raises(SetupError, match="Another job"):
        classify(tmp_path / "out", Csv())


@pytest.mark.parametrize(
    ("scores", "shown"),
    [
        ([1, 0.25, 0.0001], ["100.0%", "25.0%", "0.0%"]),
        ([96.5, 0.25, -3], ["96.5", "0.25", "-3"]),
        ([0.0013, 0.000021], ["0.13%", "0.0021%"]),
        ([0.0004], ["0.04%"]),
        ([3e-9], ["3e-07%"]),
    ],
)
def test_a_table_shows_shares_as_percentages_and_no_best_one_as_zero(scores, shown):
    result = FileResult("a", [(0, "x", score) for score in scores])
    lines = Table(["a"]).lines(result, RECORD.identity, 0).splitlines()
    assert [line.split()[-2] for line in lines] == shown
    assert len({line.index("x") for line in lines}) == 1

import csv
import io
import json
import os
import signal
import socket
import subprocess
from functools import partial
from pathlib import Path

import pytest

from tests.support.pictures import JPEG, card, encoded
from tests.support.server import FOVEATE, foveate, wait_for


@pytest.fixture
def album(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trip").mkdir()
    files = {
        "=1+1.jpg": JPEG,
        "cut.jpg": JPEG[:-300],
        "trip/._b.png": b"what macOS leaves",
        "trip/b.PNG": encoded(card(), "PNG"),
        "trip/notes.txt": b"hello",
        os.fsdecode(b"trip/caf\xe9\x1b[2J.jpg"): JPEG,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)


def test_a_folder_is_labelled_in_order_and_a_bad_file_fails_alone(server, album, command):
    result = command("classify", ".", "gone.jpg", "--url", server.url, "--format", "jsonl")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row["file"][:8] for row in rows] == [
        "=1+1.jpg",
        "cut.jpg",
        "trip/b.P",
        "trip/caf",
        "gone.jpg",
    ]
    assert rows[0]["predictions"] == server.classify(JPEG).json()["predictions"]
    assert (rows[0]["model"], rows[0]["version"]) == ("quadrants", "1")
    assert "cut off" in rows[1]["error"] and "No such file" in rows[4]["error"]
    skipped, failed = result.stderr.splitlines()
    assert skipped.startswith("foveate: skipped 2 files (")
    assert (result.returncode, failed) == (1, "foveate: 2 of 5 files failed")


def test_csv_holds_no_formula(server, album, command):
    result = command("classify", ".", "--url", server.url, "--format", "csv", "--top-k", 2)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["file"], row["rank"]) for row in rows[:3]] == [
        ("'=1+1.jpg", "1"),
        ("'=1+1.jpg", "2"),
        ("cut.jpg", ""),
    ]


def test_with_no_url_the_model_runs_here(server, models_folder, album):
    result = foveate("classify", "trip", "--models", models_folder, "--top-k", 1)
    assert result.returncode == 0, result.stderr
    label = server.classify(JPEG).json()["predictions"][0]["label"]
    assert [line.rpartition("%  ")[2] for line in result.stdout.splitlines()] == [label] * 2
    assert "\x1b" not in result.stdout


def test_a_busy_service_is_asked_again_and_a_large_file_fails_alone(start, tmp_path, command):
    server = start(max_requests=2, api_keys="first-key", max_body_mib=1)
    for number in range(4):
        (tmp_path / f"{number}.jpg").write_bytes(JPEG)
    (tmp_path / "large.jpg").write_bytes(JPEG + bytes(2**24))
    assert "API key" in command("classify", tmp_path, "--url", server.url).stderr
    worker = server.pause_worker()
    job = [*FOVEATE, "classify", tmp_path, "--url", server.url, "--api-key", "first-key"]
    job += ["--model", "quadrants", "--top-k", "1"]
    client = subprocess.Popen(job, stdout=subprocess.PIPE, text=True)
    wait_for(lambda: server.metric("foveate_requests_total", route="/classify", status="503"))
    worker.resume()
    *labelled, large = client.communicate(timeout=60)[0].splitlines()
    assert ["%" in line for line in labelled] == [True] * 4
    assert "larger than 1 MiB" in large


def test_what_would_fail_every_file_is_said_once(server, models_folder, album, command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cases = {
            "Can't reach": ["--url", f"127.0.0.1:{closed.getsockname()[1]}"],
            "The models are": ["--url", server.url, "--model", "nope"],
            "models to classify": ["--models", models_folder, "--model", "tint"],
        }
        for words, flags in cases.items():
            result = command("classify", ".", *flags)
            assert (result.returncode, result.stderr.count("\n")) == (2, 1)
            assert words in result.stderr


def test_a_piped_job_answers_at_once_and_goes_on_after_a_kill(server, album, tmp_path):
    command = [*FOVEATE, "classify", "-", "--url", server.url, "--output", "out.jsonl"]
    names = ["cut.jpg", "=1+1.jpg", "trip/b.PNG"]
    listing = "\ufeff" + "".join(f"{name}\r\n\r\n" for name in names)  # as Windows saves it
    output = tmp_path / "out.jsonl"
    with subprocess.Popen(command, stdin=subprocess.PIPE) as job:
        job.stdin.write(listing.encode())
        job.stdin.flush()
        wait_for(lambda: output.exists() and output.read_text().count("\n") == 3)
        job.kill()
    output.write_text(output.read_text()[:-20])
    (tmp_path / "=1+1.jpg").unlink()  # it would fail if it were sent again

    def again(*flags):
        return subprocess.run([*command, *flags], input=listing, capture_output=True, text=True)

    assert "Add --resume" in again().stderr
    assert again("--resume").stderr == "foveate: 1 of 3 files failed\n"
    assert [json.loads(line)["file"] for line in output.read_text().splitlines()] == names


def test_a_failure_ends_the_command_while_its_pipe_is_open(server, album):
    command = [*FOVEATE, "classify", "-", "--url", server.url, "--model-version", "7"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as job:
        job.stdin.write(b"=1+1.jpg\n")
        job.stdin.flush()
        assert job.wait(60) == 2


def test_a_file_with_no_label_above_the_threshold_is_still_listed(server, album, command):
    flags = ["classify", "trip/b.PNG", "--url", server.url, "--threshold", 0.99]
    assert command(*flags).stdout == "trip/b.PNG       -  No label reaches the threshold.\n"
    assert command(*flags, "--format", "csv").stdout.endswith('"trip/b.PNG","","","","",""\r\n')


def test_csv_keeps_a_name_exactly(server, command, tmp_path):
    names = ["Screenshot at 9.41.00\u202fAM.png", 'a\tb\r\n"c".png', "👩\u200d🔬\xa0.png"]
    for name in names:
        (tmp_path / name).write_bytes(JPEG)
    for count in (1, 2, 3):  # each run names only its own file
        command("classify", names[count - 1], "--url", server.url, "-o", "x.csv", "--resume")
    assert command("classify", *names, "--url", server.url, "-o", "x.csv", "--resume").stderr == ""
    with (tmp_path / "x.csv").open(newline="", encoding="utf-8") as rows:
        assert [row["file"] for row in csv.DictReader(rows) if row["rank"] == "1"] == names


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("classify", "x.parquet"),
        ("classify", "x.NPY"),
        ("classify", "x.png"),
        ("embed", "v.csv"),
        ("embed", "v.json"),
    ],
)
def test_a_suffix_of_another_format_is_refused(command, tmp_path, task, name):
    for flags in ([], ["--resume"]):
        result = command(task, "a.jpg", "-o", name, "--models", tmp_path, *flags)
        assert result.returncode == 2 and "End the name in .jsonl or" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("format", "name"), [("jsonl", "x.csv"), ("csv", "x.jsonl")])
def test_a_suffix_that_belies_the_format_is_refused(command, tmp_path, format, name):
    result = command("classify", "a.jpg", "-o", name, "--format", format, "--models", tmp_path)
    assert result.returncode == 2 and f"End the name in .{format}." in result.stderr


def test_a_url_is_not_taken_for_a_path(command):
    for words in (["s3://bucket/photos"], ["a.jpg", "-o", "s3://bucket/photos"]):
        result = command("classify", *words)
        assert result.returncode == 2 and "s3://bucket/photos is a URL" in result.stderr


def test_with_no_url_a_pipe_is_answered_at_once_and_ctrl_c_is_no_crash(models_folder, album):
    command = [*FOVEATE, "classify", "-", "--models", models_folder, "-o", "out.jsonl", "--resume"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's & ignores it
    output = Path("out.jsonl")
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=heed_ctrl_c) as job:
        job.stdin.write(b"=1+1.jpg\ngone.jpg\n")
        job.stdin.flush()
        wait_for(lambda: output.exists() and output.read_text().count("\n") == 2, 240)
        job.send_signal(signal.SIGINT)
        assert job.wait(60) == 130
    again = subprocess.run(command, input="trip/b.PNG", capture_output=True, text=True)
    assert again.stderr.endswith("1 of 3 files failed\n") and "one by one" not in again.stderr

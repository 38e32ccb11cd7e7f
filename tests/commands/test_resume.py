"""`--resume` adds only like results, and one for each file, whatever became of the record."""

import csv
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.pictures import card, encoded, numbered
from tests.support.server import FOVEATE, wait_for

NAMES = [f"photos/{number}.png" for number in range(6)]


def draw(name, number):
    Path(name).write_bytes(encoded(card(corners=numbered(number)), "PNG"))


@pytest.fixture
def job(full_server, command):
    Path("photos").mkdir()
    for number, name in enumerate(NAMES):
        draw(name, number)

    def run(output, *words, task="classify"):
        return command(task, *words, "--url", full_server.url, "-o", output, "--resume")

    return run


def files_in(output):
    with Path(output).open(newline="") as lines:
        if output.endswith(".csv"):
            return [row["file"] for row in csv.DictReader(lines) if row["rank"] in ("", "1")]
        return [json.loads(line)["file"] for line in lines]


def edit_record(output, **changes):
    path = Path(f"{output}.job.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize(
    "other", [["--model", "pair"], ["--top-k", 2], ["--model", "heads", "--head", "green"]]
)
def test_a_renamed_output_takes_only_its_own_model_and_options(job, suffix, other):
    job(f"first{suffix}", *NAMES[:4])
    output = Path(f"first{suffix}").rename(f"moved{suffix}")
    before = output.read_bytes()
    refused = job(output, "photos", *other)
    assert refused.returncode == 2 and "The results so far are" in refused.stderr
    assert output.read_bytes() == before and not Path(f"{output}.job.json").exists()
    assert (job(output, "photos").returncode, files_in(output.name)) == (0, NAMES)


def test_a_renamed_array_takes_only_its_own_vectors(job):
    for factor, status in [(-1, 2), (2, 2), (1.01, 0)]:
        job(f"by{factor}.npy", *NAMES[:4], task="embed")
        np.save("moved.npy", np.load(f"by{factor}.npy") * np.float32(factor))
        Path(f"by{factor}.files.jsonl").rename("moved.files.jsonl")
        assert job("moved.npy", "photos", task="embed").returncode == status
    assert files_in("moved.files.jsonl") == NAMES


def test_the_record_of_a_file_that_was_replaced_vouches_for_nothing(job):
    job("out.csv", *NAMES[:2])
    job("other.csv", *NAMES[:4], "--model", "pair")
    Path("other.csv").replace("out.csv")
    assert "are not those of" in job("out.csv", "photos").stderr


def test_a_renamed_output_of_an_archive_is_checked_too(job):
    with tarfile.open("shard.tar", "w") as tar:
        tar.add("photos")
    job("first.csv", "shard.tar")
    Path("first.csv").rename("moved.csv")
    assert job("moved.csv", "shard.tar", "--model", "pair").returncode == 2
    assert (job("moved.csv", "shard.tar").returncode, len(files_in("moved.csv"))) == (0, 6)


def test_files_that_have_gone_or_changed_are_passed_over(job):
    job("first.csv", *NAMES[:5])
    Path("first.csv").rename("moved.csv")
    Path(NAMES[0]).unlink()
    later = Path("moved.csv").stat().st_mtime + 1
    for name in NAMES[1:3]:
        draw(name, 40)
        os.utime(name, (later, later))
    assert job("moved.csv", *NAMES[1:], "--model", "pair").returncode == 2
    assert (job("moved.csv", *NAMES[1:]).returncode, files_in("moved.csv")) == (0, NAMES)


@pytest.mark.parametrize("name", ["x.parquet", "x.csv"])
def test_an_output_of_release_0_2_0_resumes(full_server, job, name):
    """It has no record, names no model, escapes odd letters in CSV, and came from nvJPEG."""
    Path(NAMES[0]).rename(odd := "photos/0\u202fAM.png")
    (best,) = full_server.classify(Path(odd).read_bytes(), top_k=1).json()["predictions"]
    best["score"] *= 1.03
    held = json.dumps({"file": odd, "predictions": [best]}) + '\n{"file": "photos/1'
    if name == "x.csv":
        held = "file,rank,index,label,score,error\r\n" + "".join(
            '"{}",1,{index},"{label}",{score},""\r\n'.format(file, **best)
            for file in ("photos/0\\u202fAM.png", NAMES[1])
        )
    Path(name).write_bytes(held.encode())
    assert job(name, "photos", "--top-k", 1).returncode == 0
    assert Path(name).read_text().splitlines()[:-5] == held.splitlines()[:-1]
    assert files_in(name)[1:] == NAMES[1:]


def test_a_record_of_release_0_3_0_still_binds(job):
    job("out.csv", *NAMES[:2])
    record = json.loads(Path("out.csv.job.json").read_text())
    kept = ("command", "model", "version", "digest", "options", "size")
    Path("out.csv.job.json").write_text(json.dumps({key: record[key] for key in kept}))
    assert "--model quadrants" in job("out.csv", "photos", "--model", "pair").stderr
    assert (job("out.csv", Path("photos").absolute()).returncode, len(files_in("out.csv"))) == (
        0,
        6,
    )


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_another_spelling_of_the_folder_gets_no_second_rows(job, output, tmp_path, monkeypatch):
    job(output, *NAMES[:3])
    Path("link").symlink_to("photos")
    job(output, tmp_path / NAMES[0], tmp_path / NAMES[3])
    monkeypatch.chdir("photos")
    job(tmp_path / output, "1.png", "4.png")
    monkeypatch.chdir(tmp_path)
    for spelling in ("link", "photos/../photos", "photos", tmp_path / "link"):
        assert job(output, spelling).returncode == 0
    assert [Path(file).name for file in files_in(output)] == [Path(name).name for name in NAMES]


def test_a_job_goes_on_after_its_files_have_moved(job, tmp_path, monkeypatch):
    job("out.csv", *NAMES[:3])
    Path("elsewhere").mkdir()
    shutil.move("photos", "elsewhere")
    monkeypatch.chdir("elsewhere")
    assert (job("../out.csv", "photos").returncode, files_in("../out.csv")) == (0, NAMES)


def test_results_reach_the_disk_before_the_record_that_counts_them(job, monkeypatch):
    flushed, fsync = [], os.fsync

    def note(descriptor):
        flushed.append(Path(f"/proc/self/fd/{descriptor}").readlink().name)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    job("v.npy", "photos", task="embed")
    assert flushed[-4:] == ["v.files.jsonl", "v.npy", ".v.npy.job.json", Path.cwd().name]


def test_after_a_power_cut_what_was_never_flushed_is_done_again(full_server, job):
    words = ["embed", "-", "--url", full_server.url, "-o", "v.npy"]
    record = Path("v.npy.job.json")
    with subprocess.Popen([*FOVEATE, *words], stdin=subprocess.PIPE, text=True) as running:
        print(NAMES[0], file=running.stdin, flush=True)
        wait_for(lambda: record.exists() and json.loads(record.read_text())["size"])
        running.kill()
    checkpoint = json.loads(record.read_text())
    job("v.npy", "photos", task="embed")
    whole = np.load("v.npy")
    np.save("v.npy", np.vstack([whole[:1], np.zeros_like(whole[1:])]))
    checkpoint["unfinished"]["boot"] = "an earlier one"
    edit_record("v.npy", **checkpoint)
    assert job("v.npy", "photos", task="embed").returncode == 0
    np.testing.assert_allclose(np.load("v.npy"), whole, atol=0.01)
    assert files_in("v.files.jsonl") == NAMES

"""A tar or a zip that is named on the command line is read like a folder."""

import io
import json
import os
import subprocess
import tarfile
import zipfile
from itertools import islice
from pathlib import Path

import pytest

from foveate.commands.walk import pictures_in
from tests.support.pictures import card, encoded, numbered

PICTURES = ["0.png", "cats/é.png", f"{'deep/' * 22}a.png", f"{'long' * 40}.png", "last.png"]
FILES = {name: encoded(card(corners=numbered(n)), "PNG") for n, name in enumerate(PICTURES)}
OTHERS = {"0.cls": b"7", "empty.txt": b"", "__MACOSX/._0.png": b"what macOS leaves"}


def pack(name, format=tarfile.PAX_FORMAT):
    files = OTHERS | FILES
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.mkdir("cats")
            for inner, data in files.items():
                archive.writestr(inner, data)
        return name
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w", format=format) as archive:
        for inner, data in files.items():
            info = tarfile.TarInfo(f"./{inner}")
            info.size, info.mtime = len(data), 1.5
            archive.addfile(info, io.BytesIO(data))
    return name


def read(archive):
    return {str(file).removeprefix(f"{archive}/"): file.read() for file in pictures_in([archive])}


@pytest.fixture(params=["here", "service"])
def job(request, server, models_folder, command):
    way = ["--url", server.url] if request.param == "service" else ["--models", models_folder]

    def run(*paths):
        done = command("classify", *paths, *way, "-o", "out.jsonl", "--resume")
        return done, list(map(json.loads, Path("out.jsonl").read_text().splitlines()))

    return run


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
@pytest.mark.parametrize("name", ["a.tar", "a.TAR", "a.tar.gz", "a.tgz", "a.zip"])
def test_each_picture_is_found_and_read(command, name, format):
    assert list(read(pack(name, format)).items()) == list(FILES.items())


@pytest.mark.parametrize("format", ["gnu", "posix", "ustar"])
def test_the_links_and_long_names_of_gnu_tar(command, format):
    files = {f"in/{name}": FILES[name] for name in PICTURES[:3]}
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    os.link("in/0.png", "in/hard.png")
    Path("in/soft.png").symlink_to("cats/é.png")
    subprocess.run(["tar", "cf", "a.tar", f"--format={format}", "in"], check=True)
    links = {"in/hard.png": FILES["0.png"], "in/soft.png": FILES["cats/é.png"]}
    assert read("a.tar") == files | links


@pytest.mark.parametrize("name", ["a.tar", "a.zip"])
def test_a_job_labels_an_archive_and_resumes(server, job, name):
    done, rows = job(pack(name))
    assert done.returncode == 0 and "skipped 3 files" in done.stderr
    assert [row["file"] for row in rows] == [f"{name}/{inner}" for inner in FILES]
    expected = [server.classify(data).json()["predictions"][0] for data in FILES.values()]
    assert [row["predictions"][0] for row in rows] == [
        best | {"score": pytest.approx(best["score"], 0.01)} for best in expected
    ]
    Path("out.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows[:2]))
    _, again = job(Path(name).absolute())
    assert [Path(row["file"]).name for row in again] == [Path(inner).name for inner in FILES]
    assert {path.name for path in Path().iterdir()} == {name, "out.jsonl", "out.jsonl.job.json"}


def test_a_tar_that_is_cut_off_fails_and_gives_the_rest_once_it_is_whole(job):
    whole = Path(pack("a.tar")).read_bytes()
    Path("a.tar").write_bytes(whole[: whole.index(FILES[PICTURES[2]]) + 50])
    done, rows = job("a.tar")
    assert [row["file"] for row in rows] == ["a.tar/0.png", "a.tar/cats/é.png", "a.tar"]
    assert done.returncode == 1 and "cut off" in rows[2]["error"]
    Path("a.tar").write_bytes(whole)
    assert [row["file"][6:] for row in job("a.tar")[1] if "error" not in row] == PICTURES


def test_damage_fails_alone(job):
    packed = bytearray(Path(pack("a.zip")).read_bytes())
    packed[packed.index(b"last.png") + 40] ^= 1
    Path("a.zip").write_bytes(packed)
    Path("b.tar").write_bytes(Path(pack("b.tar")).read_bytes().replace(b"last.png", b"lost.png"))
    for name in ("c.zip", "d.tar", "e.tgz"):
        Path(name).write_bytes(b"no archive" * 100)
    done, rows = job("a.zip", "b.tar", "c.zip", "d.tar", "e.tgz")
    failed = [row["file"] for row in rows if "archive can't be read" in row.get("error", "")]
    assert failed == ["a.zip/last.png", "b.tar", "c.zip", "d.tar", "e.tgz"]
    assert (done.returncode, len(rows)) == (1, 8 + len(failed))


@pytest.mark.parametrize("size", [b"-0000002000\0", (-1024).to_bytes(12, signed=True)])
def test_a_negative_size_ends_the_listing(command, size):
    packed = bytearray(Path(pack("a.tar", tarfile.GNU_FORMAT)).read_bytes())
    at = packed.index(b"./last.png")
    packed[at + 124 : at + 136], packed[at + 148 : at + 156] = size, b" " * 8
    packed[at + 148 : at + 155] = b"%06o\0" % sum(packed[at : at + 512])
    Path("a.tar").write_bytes(packed)
    *good, rest = islice(pictures_in(["a.tar"]), 100)
    assert [each.name[2:] for each in good] == PICTURES[:-1] and "damaged" in rest.fault

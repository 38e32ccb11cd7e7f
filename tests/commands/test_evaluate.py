import csv
from pathlib import Path

import pytest

from foveate.commands.classes import Labels, NoMatch
from foveate.commands.truth import read_truth
from foveate.errors import SetupError
from tests.support.pictures import JPEG, card, encoded
from tests.support.server import foveate
from tests.support.versions import NAME, store_with

# `quadrants` ranks the channels of the quarters by brightness.
RED_NW = encoded(card(corners=[(250, 0, 0), (0, 150, 0), (90, 90, 90), (90, 90, 90)]), "PNG")
LABELS = ["tench, Tinca tinca", "crane", "crane", "Cardigan", "cardigan", "n02099601 café dog"]


def test_a_folder_is_scored_and_what_is_left_out_is_named(server, tmp_path, command):
    for name, data in {
        "R_NW/1.png": RED_NW,
        "R_NW/deeper/2.png": RED_NW,
        "R_NW/cut.jpg": JPEG[:-300],
        "g ne/second-best.png": RED_NW,
        "b-nw/worst.png": RED_NW,
        "zeros/1.png": RED_NW,
        "loose.png": RED_NW,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    result = command("evaluate", tmp_path, "--url", server.url, "--output", "rows.csv")
    assert result.stdout.replace(f"{tmp_path}/", "").splitlines() == [
        "quadrants version 1, on 4 pictures (3 more left out)",
        "top-1   50.0%  2 of 4",
        "top-5   75.0%  3 of 4",
        "",
        "The worst confusions:",
        "      1 of 1  b nw  ->  r nw  (b-nw/worst.png)",
        "      1 of 1  g ne  ->  r nw  (g ne/second-best.png)",
        "",
        "precision  recall  pictures  class",
        "        -    0.0%         1  b nw",
        "        -    0.0%         1  g ne",
        "    50.0%  100.0%         2  r nw",
    ]
    for words in ("'zeros' matches no label (the nearest is 'zero')", "loose.png", "cut off"):
        assert words in result.stderr
    assert result.returncode == 1

    with Path("rows.csv").open(newline="") as file:
        rows = {Path(row.pop("file")).relative_to(tmp_path): row for row in csv.DictReader(file)}
    best = server.classify(RED_NW).json()["predictions"][0]["score"]
    worst = rows[Path("b-nw/worst.png")]
    assert float(worst.pop("score")) == pytest.approx(best, abs=1e-3)
    assert worst == {"class": "b nw", "best_label": "r nw", "error": ""}
    assert len(rows) == 7 and "cut off" in rows[Path("R_NW/cut.jpg")]["error"]
    assert "matches no label" in rows[Path("zeros/1.png")]["error"]


def test_the_rows_stay_text_and_can_be_read_back_as_classes(server, command):
    for name in ("=1+1.png", "a;b, c.png"):
        Path(name).write_bytes(RED_NW)
    Path("truth.csv").write_text('file,label\n=1+1.png,r nw\n"a;b, c.png",g ne\n')
    assert command("evaluate", "truth.csv", "--url", server.url, "-o", "rows.csv").returncode == 0
    assert read_truth(Path("rows.csv")) == {Path("'=1+1.png"): "r nw", Path("a;b, c.png"): "g ne"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--output truth.csv", "exists already"),
        ("--report mine.html", "exists already"),
        ("--output rows.xlsx", "end its name in .csv"),
        ("--report away/report.html", "folder is missing"),
    ],
)
def test_a_bad_name_for_a_file_is_refused_before_any_work(command, flags, words):
    own = {Path("truth.csv"): "1.png,dog\n", Path("mine.html"): "<!doctype html>\n"}
    for path, text in own.items():
        path.write_text(text)
    result = command("evaluate", "truth.csv", "--models", "none", *flags.split())
    assert result.returncode == 2 and words in result.stderr
    assert {path: path.read_text() for path in Path().iterdir()} == own


def test_a_number_in_a_csv_is_an_index(server, tmp_path, command):
    (tmp_path / "1.png").write_bytes(RED_NW)
    (table := tmp_path / "truth.csv").write_text("1.png,0\n")
    result = command("evaluate", table, "--url", server.url)
    assert (result.returncode, result.stdout.splitlines()[1]) == (0, "top-1  100.0%  1 of 1")
    assert "0 is 'r nw'" in result.stderr


def test_with_no_class_matched_there_is_no_score(server, tmp_path, command):
    (table := tmp_path / "truth.csv").write_text("1.png,dog\n")
    result = command("evaluate", table, "--url", server.url)
    assert (result.returncode, result.stdout) == (2, "")
    assert "'dog' matches no label" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        'a/1.jpg,"tench, Tinca"\n2.PNG,café',
        '\ufeffFile,Label\r\na\\1.jpg,"tench, Tinca"\r\n,\r\n2.PNG,café\r\n\r\n',
        "sep=;\nBild;Art\na/1.jpg;tench, Tinca\n2.PNG;café\n",
        "Our test set;\n;\nclass;path\ntench, Tinca;a/1.jpg\ncafé;2.PNG\n",
        "a/1.jpg\ttench, Tinca\t\r2.PNG\tcafé\t\r",
        ',image,split,class_name\n0, a/1.jpg , val, "tench, Tinca"\n1,2.PNG,val,café\n',
        'file,label\na/1.jpg,"tench, Tinca"\nfile,label\n2.PNG,café\n2.PNG,café\n',
    ],
)
def test_a_csv_as_people_save_it(tmp_path, text):
    (table := tmp_path / "truth.csv").write_bytes(text.encode())
    assert read_truth(table) == {tmp_path / "a/1.jpg": "tench, Tinca", tmp_path / "2.PNG": "café"}


def test_the_header_tells_a_separator_from_a_mark_in_every_name(tmp_path):
    (table := tmp_path / "truth.csv").write_text("file,label\n1.jpg,cat; tabby\n2.jpg,dog; pug\n")
    assert list(read_truth(table).values()) == ["cat; tabby", "dog; pug"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"1.jpg,dog,val\n", "which column"),
        (b"file,label\n1.jpg,tench, Tinca\n", "line 2 has more cells"),
        (b"1.jpg,dog\n1.jpg,cat\n", "line 2 gives 1.jpg a second class"),
        (b"1.jpg,caf\xe9\n", "CSV UTF-8"),
        (b"id,breed\n17,dog\n", "gives no picture a class"),
    ],
)
def test_an_unclear_csv_is_refused(tmp_path, data, words):
    (table := tmp_path / "truth.csv").write_bytes(data)
    with pytest.raises(SetupError, match=words):
        read_truth(table)


def test_a_class_finds_its_label():
    expected = {"Tinca_tinca": 0, "n01440764_tench": 0, "CRANE": 1, "cardigan": 4, "3": 3}
    expected |= {"n02099601": 5, "Cafe\u0301-dog": 5}
    for name, index in expected.items():
        assert Labels(LABELS).match(name) == LABELS[index]


@pytest.mark.parametrize(
    ("labels", "name"), [(LABELS, "CARDIGAN"), (LABELS, "6"), (LABELS, "dog"), (["5", "7"], "1")]
)
def test_a_class_is_never_guessed(labels, name):
    with pytest.raises(NoMatch):
        Labels(labels).match(name)


def test_a_version_can_be_measured_before_it_is_in_use(tmp_path, command):
    store = store_with(tmp_path / "models", 2)
    (tmp_path / "1.png").write_bytes(RED_NW)
    (table := tmp_path / "truth.csv").write_text("1.png,R SW\n")
    flags = ["evaluate", table, "--models", store.folder, "--model-version"]
    assert command(*flags, 2).stdout.splitlines()[:2] == [
        f"{NAME} version 2, on 1 picture",
        "top-1  100.0%  1 of 1",
    ]
    assert "no version '3'" in foveate(*flags, 3).stderr

"""A command's long job, whose files child processes read."""

import json
import subprocess
import sys

import psutil

from tests.support.columns import seen
from tests.support.pictures import JPEG, assert_close, card, encoded, numbered

KINDS = [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("WEBP", {}), ("BMP", {})]
FILES, ROUNDS = 40, 50


def test_each_file_keeps_its_own_answer(classifier_folder, tmp_path):
    for number in range(FILES):
        kind, options = KINDS[number % len(KINDS)]
        file = encoded(card(corners=numbered(number)), kind, **options)
        (tmp_path / f"{number:02}.jpg").write_bytes(file)
    (tmp_path / "cut.jpg").write_bytes(JPEG[:-300] + b"\xff\xd9")  # the GPU declines it

    command = [sys.executable, "-m", "foveate", "classify", "-", "--format=jsonl", "--top-k=13"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--models", classifier_folder], **pipes) as job:
        print(*[tmp_path] * ROUNDS, sep="\n", file=job.stdin, flush=True)
        rows = [json.loads(job.stdout.readline()) for _ in range((FILES + 1) * ROUNDS)]
        children = psutil.Process(job.pid).children()
        assert any("foveate.library.stagers" in child.cmdline() for child in children)

    assert [row["file"] for row in rows if "error" in row] == [f"{tmp_path}/cut.jpg"] * ROUNDS
    best = [row["predictions"] for row in rows if "error" not in row]
    columns = {key: [[each[key] for each in row] for row in best] for key in ("index", "score")}
    assert_close(seen(columns), [*map(numbered, range(FILES))] * ROUNDS, 14)
    assert job.returncode == 1 and not any(child.is_running() for child in children)

"""Class names, as lines of text or as JSON."""

import json
import re
from pathlib import Path

from foveate.errors import ModelError

_JSON = re.compile(r'\s*(\{|\[\s*["[])')
_KEYS = ("id2label", "labels", "names", "classes", "class_names")
"""Where a config keeps its labels."""


def read_labels(path: Path) -> list[str]:
    text = read_text(path)
    if path.suffix.lower() == ".json" or _JSON.match(text):
        try:
            return labels_from_json(json.loads(text))
        except ValueError as error:
            raise ModelError(f"{path}: {error}") from None
    return labels_from_lines(text, path)


def read_text(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise ModelError(f"Can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def labels_from_lines(text: str, path: Path) -> list[str]:
    labels = [" ".join(line.split()) for line in text.rstrip().split("\n")]
    if "" in labels:
        # Skipping it would shift every later label onto the wrong class.
        raise ModelError(f"{path}: line {labels.index('') + 1} is blank. Name or remove it.")
    return labels


def labels_from_json(value: object) -> list[str]:
    """Takes a list, a map from index to name or from name to index, or a config with either."""
    if isinstance(config := value, dict):
        value = next((config[k] for k in _KEYS if isinstance(config.get(k), dict | list)), config)
    if isinstance(value, dict):
        by_name = all(isinstance(index, int) for index in value.values())
        pairs = [(v, k) for k, v in value.items()] if by_name else value.items()
        names = {str(index): name for index, name in pairs}
        if missing := [i for i in range(len(value)) if str(i) not in names]:
            raise ValueError(f"there is no label for class {missing[0]}")
        value = [names[str(index)] for index in range(len(names))]
    if not isinstance(value, list):
        raise ValueError("expected a list of names, or a map from index to name")
    # Keras's ImageNet file gives ["n01440764", "tench"] for each class.
    labels = [name[-1] if isinstance(name, list) and name else name for name in value]
    for index, label in enumerate(labels):
        if not isinstance(label, str) or not label.strip():
            raise ValueError(f"class {index} has {label!r} for a name")
    return [" ".join(label.split()) for label in labels]


def write_labels(path: Path, labels: list[str]) -> None:
    """Writes a name a line, unless the first name would make that look like JSON."""
    lines = "".join(f"{label}\n" for label in labels)
    path.write_text(json.dumps(labels) if _JSON.match(lines) else lines, "utf-8")

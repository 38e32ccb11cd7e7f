"""CSV as spreadsheets and pandas save it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

_DELIMITERS = "\t;,"  # the comma is last, since names often hold one
_SAMPLE_LINES = 20

Row = tuple[int, list[str]]


def read_rows(text: str, strict: bool = False) -> Iterator[Row]:
    """Each row's line number and cells. Raises csv.Error."""
    text = re.sub(r"\Asep=.\r?\n", "", text)  # a hint for Excel
    lines, sniffer, delimiter = list(filter(str.strip, text.splitlines())), csv.Sniffer(), ","
    # A tie goes to the first of them that the top line has.
    sniffer.preferred = sorted(_DELIMITERS, key=lambda each: each not in "".join(lines[:1]))
    sample = lines[len(lines) // 2 :][:_SAMPLE_LINES]  # well below any title
    with suppress(csv.Error):  # one column has no delimiter
        delimiter = sniffer.sniff("\n".join(sample), _DELIMITERS).delimiter
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    for row in reader:
        yield reader.line_num, [cell.strip() for cell in row]


def plain_title(cell: str) -> str:
    return cell.casefold().replace("_", " ")

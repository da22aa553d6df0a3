"""CSV that a spreadsheet opens without running anything in it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# A number, or signs alone, as in + or +/-: neither names anything that could be run.
HARMLESS = re.compile(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?|[-+][-+/]*")


def cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    if (
        isinstance(value, str)
        and value.startswith(tuple("=+-@\t\r"))
        and not HARMLESS.fullmatch(value)
    ):
        return f"'{value}"
    return value


def as_csv(header: Iterable[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(cell, header))
    writer.writerows(map(cell, row) for row in rows)
    return text.getvalue()

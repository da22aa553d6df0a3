"""CSV and TSV files. The header is the first line that names the column looked for, which also
settles the separator and passes over any title."""

import bz2
import csv
import dataclasses
import gzip
import io
import itertools
import lzma
import warnings
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pandas

from ..errors import ShakeoutError, quoted
from .cells import key
from .columns import Column
from .frames import Table
from .raw import check_size

SEPARATORS = "\t;,|"
MAX_TITLE_LINES = 100
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_text(path: Path) -> bytes:
    """As UTF-8, with plain line ends."""
    if not path.exists():
        raise ShakeoutError(f"{path} does not exist")
    check_size(path.stat().st_size, path)
    content = io.BytesIO()
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
            while piece := file.read(1 << 24):
                content.write(piece.encode())
                check_size(content.tell(), path)
    except UnicodeDecodeError:
        raise ShakeoutError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ShakeoutError(f"{path} cannot be read: {error}") from None
    return content.getvalue()


def find_header(text: bytes, wanted: str, path: Path) -> tuple[int, str, list[str]]:
    """The number of lines up to its end, its separator and its names."""
    lines = [line.decode() for line in itertools.islice(io.BytesIO(text), MAX_TITLE_LINES)]
    lone = None  # A title may be the same word as a column's name.
    for number in range(len(lines)):
        found = []
        for separator in SEPARATORS:
            reader = csv.reader(lines[number:], delimiter=separator, skipinitialspace=True)
            try:
                names = [name.strip() for name in next(reader, [])]
            except csv.Error:
                continue
            if key(wanted) in map(key, names):
                found.append((number + reader.line_num, separator, names))
        if found:
            header = max(found, key=lambda each: len(each[2]))
            if sum(map(bool, header[2])) > 1:
                return header
            lone = lone or header
    if lone:
        return lone
    first = next((line.strip()[:200] for line in lines if line.strip()), "")
    raise ShakeoutError(
        f"{path} has no column named {quoted(wanted)} (--label names the label column); it begins "
        f"'{first}'"
    )


def parse(text: bytes, skipped: int, separator: str, width: int, as_text: Collection[int]) -> Any:
    """The rows that are not empty, indexed by their line."""
    body = io.BytesIO(text)
    start = sum(map(len, itertools.islice(body, skipped)))
    with warnings.catch_warnings():
        warnings.simplefilter("error", pandas.errors.ParserWarning)
        warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
        # Blank lines in the place of the header keep the line numbers in pandas' messages right.
        frame = pandas.read_csv(
            io.BytesIO(b"\n" * skipped + memoryview(text)[start:]),
            sep=separator, names=range(width), index_col=False, skiprows=skipped,
            dtype=dict.fromkeys(as_text, str), keep_default_na=False, na_values=[""],
            skip_blank_lines=False, skipinitialspace=True,
        )  # fmt: skip
    frame.index += skipped + 1
    return frame.dropna(how="all")


def read_table(path: Path, wanted: str, texts: Collection[str]) -> Table:
    """`wanted` is a column that it must have. The columns `texts` are read as they are spelt."""
    text = read_text(path)
    skipped, separator, names = find_header(text, wanted, path)
    keys = {key(part) for name in texts for part in (name, *name.split(","))}
    # Beside decimal commas, a point may group thousands, which only a cell's text can show.
    may_have_commas = separator != "," and b"," in text
    as_text = [place for place, name in enumerate(names) if may_have_commas or key(name) in keys]
    try:
        frame = parse(text, skipped, separator, len(names), as_text)
    except (pandas.errors.ParserError, pandas.errors.ParserWarning) as error:
        raise ShakeoutError(f"{path}: a row does not match the header: {error}".strip()) from None
    columns = [Column(name, frame[place], f"{path}, line") for place, name in enumerate(names)]
    if may_have_commas and any(column.uses_decimal_commas() for column in columns):
        columns = [dataclasses.replace(column, has_decimal_commas=True) for column in columns]
    return Table(columns, path)

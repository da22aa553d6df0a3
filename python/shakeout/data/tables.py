"""CSV and TSV tables. The header is the first line that names the column looked for, which also
settles the separator and passes over any title."""

import csv
import io
import itertools
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from numpy.typing import NDArray

from ..errors import ShakeoutError
from .raw import Raw, as_labels, check_size

SEPARATORS = "\t;,|"
MAX_TITLE_LINES = 100


def key(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def find_header(text: str, wanted: str, path: Path) -> tuple[int, str, list[str]]:
    """Its line, counted from 0, its separator and its names."""
    lines = list(itertools.islice(io.StringIO(text), MAX_TITLE_LINES))
    for number, line in enumerate(lines):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if key(wanted) in map(key, names):
                return number, separator, [name.strip() for name in names]
    first = next((line.strip()[:200] for line in lines if line.strip()), "")
    raise ShakeoutError(
        f"{path} has no column named '{wanted}' (--label names the label column); it begins "
        f"'{first}'"
    )


def parse(path: Path, wanted: str, label: str) -> tuple[Any, list[str]]:
    """The rows that are not empty, indexed by their line, and the header's names."""
    check_size(path.stat().st_size, path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        line, separator, names = find_header(text, wanted, path)
        with warnings.catch_warnings():
            warnings.simplefilter("error", pandas.errors.ParserWarning)
            warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
            frame = pandas.read_csv(
                io.BytesIO(b"\n" * (line + 1) + text.split("\n", line + 1)[-1].encode()),
                sep=separator, names=range(len(names)), index_col=False, skiprows=line + 1,
                dtype={i: str for i, name in enumerate(names) if key(name) == key(label)},
                keep_default_na=False, na_values=[""], skip_blank_lines=False,
                skipinitialspace=True,
            )  # fmt: skip
    except UnicodeDecodeError:
        raise ShakeoutError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (csv.Error, pandas.errors.ParserError, pandas.errors.ParserWarning) as error:
        raise ShakeoutError(f"{path}: a row does not match the header: {error}".strip()) from None
    frame.index += line + 2
    return frame.dropna(how="all"), names


def numbers(column: Any, name: str, path: Path) -> NDArray[np.float64]:
    values = column
    if not pandas.api.types.is_numeric_dtype(column):
        texts = column.astype(str).str.strip()
        with_comma = texts[texts.str.contains(",", regex=False, na=False)]
        if len(with_comma) and with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
            raise ShakeoutError(
                f"{path}, line {with_comma.index[0]}, column '{name}': "
                f"'{with_comma.iloc[0]}' may have "
                "a decimal comma or a thousands separator; save it with a decimal point"
            )
        if not texts.drop(with_comma.index).str.contains(".", regex=False, na=False).any():
            texts = texts.str.replace(",", ".", regex=False)
        values = pandas.to_numeric(texts, errors="coerce")
    array: NDArray[np.float64] = values.to_numpy(np.float64, na_value=np.nan)
    usable = np.abs(array) <= np.finfo(np.float32).max
    if not usable.all():
        place, cell = column.index[usable.argmin()], column.iloc[usable.argmin()]
        cause = (
            "the cell is empty" if pandas.isna(cell) else f"'{cell}' is not a plain, finite number"
        )
        raise ShakeoutError(f"{path}, line {place}, column '{name}': {cause}")
    return array


def read_table(path: Path, label: str | None, columns: Sequence[str] = ()) -> Raw:
    """With `columns`, those are the features, in that order, and the label may be absent."""
    label = label or "label"
    frame, names = parse(path, columns[0] if columns else label, label)
    if frame.empty:
        raise ShakeoutError(f"{path} has no rows under its header")
    if repeated := [name for name, count in Counter(map(key, names)).items() if name and count > 1]:
        raise ShakeoutError(f"{path} has several columns named '{repeated[0]}'")
    places = {key(name): place for place, name in enumerate(names)}
    if not columns:
        for place, name in enumerate(names):
            if not name and frame[place].notna().any():
                raise ShakeoutError(
                    f"{path}: column {place + 1} has no name. Name it or, if it numbers the "
                    "rows, remove it"
                )
        columns = [name for name in names if name and key(name) != key(label)]
    if not columns:
        raise ShakeoutError(f"{path} has no column beside its labels")
    if absent := [name for name in columns if key(name) not in places]:
        raise ShakeoutError(f"{path} has no column named '{absent[0]}'")

    values = np.column_stack([numbers(frame[places[key(name)]], name, path) for name in columns])
    labels = None
    if key(label) in places and frame[places[key(label)]].notna().any():
        cells = frame[places[key(label)]]
        if cells.isna().any():
            raise ShakeoutError(f"{path}, line {cells.isna().idxmax()}: the label is empty")
        labels = as_labels(cells.to_numpy(str), path)
    return Raw(values[:, :, None, None], labels, tuple(columns))

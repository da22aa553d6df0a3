"""From whatever names data, to its description and its examples."""

from pathlib import Path

from numpy.typing import ArrayLike

from ..description import DataSpec, Origin
from ..errors import ShakeoutError
from ..files import StrPath
from . import own
from .dataset import Dataset
from .formats import read_examples
from .raw import Raw, from_arrays
from .sources import SOURCES, load_published

Arrays = tuple[ArrayLike, ArrayLike]
DataSource = StrPath | Arrays | Dataset


def published_name(data: DataSource) -> str | None:
    """A known name wins over a file of that name, which ./NAME reaches."""
    name = data.strip().lower() if isinstance(data, str) else None
    return name if name in SOURCES else None


def load_dataset(
    data: DataSource,
    data_dir: StrPath | None = None,
    *,
    label: str | None = None,
    test: StrPath | Arrays | None = None,
) -> Dataset:
    """A published set by name, a user's file or folder, or the arrays (examples, labels).

    A published set is read from `data_dir` or $SHAKEOUT_DATA; with neither, it is downloaded.
    """
    name = published_name(data)
    if (name or isinstance(data, Dataset)) and (label or test is not None):
        raise ShakeoutError("--label and --test apply only to your own files")
    if isinstance(data, Dataset):
        return data
    if name:
        return load_published(name, data_dir)

    given: Raw | None = None
    if isinstance(data, tuple):
        raw, name, origin = from_arrays(*data), "arrays", None
    else:
        if not Path(data).exists():
            raise ShakeoutError(
                f"'{data}' is neither a file, a folder, nor one of {', '.join(SOURCES)}"
            )
        path = Path(data).resolve()
        raw, given = read_examples(Path(data), label)
        test_path = None if test is None or isinstance(test, tuple) else str(Path(test).resolve())
        name, origin = path.name, Origin(path=str(path), test=test_path, label=label)
    if isinstance(test, tuple):
        given = from_arrays(*test, "the test arrays")
    elif test is not None:
        given = read_examples(Path(test), label, raw.columns)[0]
    return own.make_dataset(raw, given, name, origin)


def describe_data(
    data: DataSource, label: str | None = None, test: StrPath | Arrays | None = None
) -> DataSpec:
    """Reads no published set. A user's data is read, and kept in the cache for `dataset_of`."""
    if (name := published_name(data)) and not label and test is None:
        return SOURCES[name].spec
    dataset = load_dataset(data, label=label, test=test)
    if dataset.spec.digest:
        own.store(dataset)
    return dataset.spec


def dataset_of(data: DataSpec, data_dir: StrPath | None = None) -> Dataset:
    if data.digest is None:
        return load_published(data.name, data_dir)
    if not own.stored_folder(data).is_dir():
        origin = data.origin
        if (
            not origin
            or describe_data(origin.path, origin.label, origin.test).digest != data.digest
        ):
            raise ShakeoutError(
                f"{data.name} has changed since this run, and is no longer in the cache"
            )
    return own.load_stored(data)

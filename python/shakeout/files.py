"""Writes that complete or change nothing, even if the process is killed."""

import os
from collections.abc import Callable
from pathlib import Path

from caffe import _caffe

StrPath = str | os.PathLike[str]


def write_file(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _caffe._write_file(path, content)


def ensure_folder(path: Path, fill: Callable[[Path], None]) -> Path:
    """Unless `path` exists, has `fill` create a folder elsewhere and then moves it there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _caffe._write_folder(path, fill)
    return path


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "shakeout")
    return Path(os.environ.get("SHAKEOUT_CACHE") or default).expanduser().absolute()

"""Writes that complete or change nothing, even if the process is killed."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from caffe import _caffe

from .errors import ShakeoutError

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


def write_new_files(contents: Mapping[Path, str | bytes], overwrite: bool) -> None:
    """Refuses, before writing any, to replace a file with other content."""
    for path, content in contents.items():
        wanted = content.encode() if isinstance(content, str) else content
        if not overwrite and path.exists() and path.read_bytes() != wanted:
            raise ShakeoutError(f"{path} exists and differs: use --overwrite, or another --out")
    for path, content in contents.items():
        write_file(path, content)

"""Reads a published data set's files from a folder, downloading them if none was named."""

import gzip
import hashlib
import tarfile
import zlib
from pathlib import Path

from ..errors import ShakeoutError
from ..files import cache_folder
from .publications import Publication

MAX_FILE_BYTES = 256 << 20
UNREADABLE = (OSError, EOFError, zlib.error, tarfile.TarError)


def read_published(publication: Publication, data_dir: Path | None) -> list[bytes]:
    """The content of each file, verified."""
    root = data_dir or download(publication)
    folders = [root / publication.folder, root]
    for archive in (root / name for name in publication.downloads if name.endswith(".tar.gz")):
        if archive.is_file() and not folders[0].is_dir():
            return read_archive(publication, archive)
    return [read_file(find(name, folders), sha) for name, sha in publication.contents.items()]


def find(name: str, folders: list[Path]) -> Path:
    # Some unpackers turn train-images-idx3-ubyte into train-images.idx3-ubyte.
    spellings = (f"{name}.gz", name, name.replace("-idx", ".idx"))
    for path in (folder / spelling for folder in folders for spelling in spellings):
        if path.is_file():
            return path
    raise ShakeoutError(f"{name} is in neither {folders[0]} nor {folders[1]}")


def read_file(path: Path, sha256: str) -> bytes:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return verified(file.read(MAX_FILE_BYTES), sha256, str(path))
    except UNREADABLE as error:
        raise ShakeoutError(f"{path} is truncated or corrupt: {error}") from None


def read_archive(publication: Publication, path: Path) -> list[bytes]:
    found = {}
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                name = Path(member.name).name
                if name in publication.contents and (file := archive.extractfile(member)):
                    found[name] = file.read(MAX_FILE_BYTES)
    except UNREADABLE as error:
        raise ShakeoutError(f"{path} is truncated or corrupt: {error}") from None
    return [
        verified(found.get(name, b""), sha256, f"{name} in {path}")
        for name, sha256 in publication.contents.items()
    ]


def verified(content: bytes, sha256: str, name: str) -> bytes:
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ShakeoutError(f"{name} is truncated, corrupt, or from another data set")
    return content


def download(publication: Publication) -> Path:
    from .download import download_file  # Slow to import, and rarely needed.

    folder = cache_folder() / "downloads" / publication.folder
    for name, checksum in publication.downloads.items():
        try:
            download_file(publication.url + name, folder / name, checksum)
        except OSError as error:
            raise ShakeoutError(
                f"could not download {publication.url}{name}: {error}\n"
                "If you have the files, name their folder with --data-dir or SHAKEOUT_DATA."
            ) from None
    return folder

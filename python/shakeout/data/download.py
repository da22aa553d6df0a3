"""Downloads a file, and carries on from where a broken or interrupted transfer stopped."""

import hashlib
import re
import time
from pathlib import Path

import requests
from filelock import FileLock

from ..progress import progress_bar

TIMEOUT_SECONDS = 60
# After each failure in a row that brought the download no further.
PAUSE_SECONDS = (1, 2, 4, 8, 16)
CHUNK_BYTES = 1 << 14
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class DownloadError(OSError):
    """A failure that another try would not mend."""


def download_file(url: str, path: Path, checksum: str) -> None:
    """`checksum` is "sha256:HEX" or "md5:HEX". `path` appears only when it matches."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    with FileLock(f"{path}.lock"):
        if matches(path, checksum):
            return
        # What an earlier transfer left may be of another file, so that one gets a second chance.
        is_whole = matches(partial, checksum)
        while not is_whole:
            was_resumed = size_of(partial) > 0
            transfer_with_retries(url, partial)
            is_whole = matches(partial, checksum)
            if not is_whole:
                partial.unlink()
                if not was_resumed:
                    raise DownloadError("the file does not have its publisher's checksum")
        partial.replace(path)


def matches(path: Path, checksum: str) -> bool:
    if not path.exists():
        return False
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return digest.hexdigest() == expected


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def transfer_with_retries(url: str, partial: Path) -> None:
    furthest, failures = size_of(partial), 0
    while True:
        try:
            return transfer(url, partial)
        except requests.RequestException as error:
            if size_of(partial) > furthest:
                furthest, failures = size_of(partial), 0
            if failures == len(PAUSE_SECONDS):
                kept = f"; the next try starts from byte {size_of(partial):,}" if furthest else ""
                raise DownloadError(f"{error}{kept}") from None
            time.sleep(PAUSE_SECONDS[failures])
            failures += 1


def transfer(url: str, partial: Path) -> None:
    start = size_of(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if start and response.status_code == 416:  # Nothing is left to send.
            return
        if response.status_code in PASSING_STATUSES:
            response.raise_for_status()
        if response.status_code not in (200, 206):
            raise DownloadError(f"the server answered {response.status_code} {response.reason}")
        sent_from = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
        done = int(sent_from[1]) if sent_from else 0  # A server may ignore the range.
        length = response.headers.get("Content-Length", "")
        total = done + int(length) if length.isdigit() else None
        with (
            partial.open("ab") as file,
            progress_bar(partial.stem, total, shown=True, in_bytes=True) as show,
        ):
            file.truncate(min(done, start))
            show(done)
            # Some servers call a .gz file's own compression an encoding; it must stay as it is.
            response.raw.headers.pop("Content-Encoding", None)
            for chunk in response.iter_content(CHUNK_BYTES):
                file.write(chunk)
                done += len(chunk)
                show(done)

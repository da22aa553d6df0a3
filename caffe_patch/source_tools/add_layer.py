"""Adds the Shakeout layer, and nothing else, to any Caffe tree."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from . import SourceError

LAYER = Path(__file__).resolve().parents[1] / "layer"
PROTO = Path("src/caffe/proto/caffe.proto")
FIELD = "optional ShakeoutParameter shakeout_param = 10000;"


def with_shakeout_schema(proto: str) -> str:
    """The text of caffe.proto with the layer's field and message, each exactly once."""
    message = (LAYER / "shakeout.proto").read_text()
    if FIELD in proto and message in proto:
        return proto
    code = re.sub(r"//.*", "", proto)
    if re.search(r"\b(ShakeoutParameter|shakeout_param)\b", code):
        raise SourceError(f"{PROTO} already has another Shakeout schema; remove it first")
    block = re.compile(r"^message\s+LayerParameter\s*\{.*?^\}", re.MULTILINE | re.DOTALL)
    found = block.search(proto)
    if not found:
        raise SourceError(f"{PROTO} has no LayerParameter message")
    if re.search(r"=\s*10000\s*[;\[]", re.sub(r"//.*", "", found.group())):
        raise SourceError(f"LayerParameter in {PROTO} already uses field number 10000")
    closing = found.end() - 1
    return f"{proto[:closing]}  {FIELD}\n{proto[closing:]}\n{message}"


def planned_files(tree: Path) -> dict[Path, bytes]:
    if not (tree / PROTO).is_file() or not (tree / "include/caffe/layers").is_dir():
        raise SourceError(f"{tree} is not a Caffe tree: it needs {PROTO} and include/caffe/layers")
    files = {tree / path.relative_to(LAYER): path.read_bytes() for path in LAYER.glob("*/**/*.*")}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise SourceError(f"{path} exists with other content; move it away first")
    proto = (tree / PROTO).read_bytes().decode()
    files[tree / PROTO] = with_shakeout_schema(proto).encode()
    return {
        path: content
        for path, content in files.items()
        if not path.exists() or path.read_bytes() != content
    }


def add_layer(tree: Path) -> list[Path]:
    """Returns the files written. On failure the tree is as it was."""
    files = planned_files(tree)
    written: list[Path] = []
    try:
        with tempfile.TemporaryDirectory(dir=tree) as staging:
            # The schema, the only file that is replaced, comes last: undoing is deleting.
            for path, content in files.items():
                staged = Path(staging, path.name)
                staged.write_bytes(content)
                if path.exists():
                    shutil.copymode(path, staged)
                os.replace(staged, path)
                written.append(path)
    except OSError as error:
        for path in written:
            path.unlink()
        raise SourceError(f"cannot write to {tree}: {error}") from error
    return written

"""Runs the external programs that fetch and patch the source."""

import subprocess
from pathlib import Path

from . import SourceError


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """The command's output; a failure raises SourceError with what it printed."""
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise SourceError(f"{command[0]} is not installed") from error
    if done.returncode:
        raise SourceError(f"{command[0]} failed: {(done.stdout + done.stderr).strip()}")
    return done.stdout

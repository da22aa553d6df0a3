"""The `shakeout` command."""

import signal
import sys

import caffe

from ..errors import ShakeoutError
from .commands import app


def main() -> None:
    # As an exception, so that a run being trained saves its checkpoint.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app()
    except (ShakeoutError, caffe.Error, OSError) as error:
        sys.exit(f"shakeout: error: {error}")

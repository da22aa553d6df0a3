"""Console scripts for upstream's tools. They run in this process so that Python layers work."""

import ctypes
import os
import signal
import sys
from pathlib import Path


def _run(tool: str) -> int:
    library = ctypes.CDLL(str(Path(__file__).with_name("lib") / f"lib{tool}_tool.so"))
    words = [os.fsencode(word) for word in (tool, *sys.argv[1:])]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.path.append(os.getcwd())  # Where a prototxt's Python layers usually lie.
    return int(library.run_tool(len(words), (ctypes.c_char_p * (len(words) + 1))(*words, None)))


def caffe() -> int:
    return _run("caffe")


def convert_imageset() -> int:
    return _run("convert_imageset")


def compute_image_mean() -> int:
    return _run("compute_image_mean")

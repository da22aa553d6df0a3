"""Console scripts for upstream's tools. They run in this process so that Python layers work."""

import ctypes
import os
import signal
import sys
from functools import partial
from pathlib import Path


def _run(tool: str) -> int:
    library = ctypes.CDLL(str(Path(__file__).with_name("lib") / f"lib{tool}_tool.so"))
    words = [os.fsencode(word) for word in (tool, *sys.argv[1:])]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.path.append(os.getcwd())  # Where a prototxt's Python layers usually lie.
    return int(library.run_tool(len(words), (ctypes.c_char_p * (len(words) + 1))(*words, None)))


caffe = partial(_run, "caffe")
compute_image_mean = partial(_run, "compute_image_mean")
convert_imageset = partial(_run, "convert_imageset")
extract_features = partial(_run, "extract_features")
upgrade_net_proto_binary = partial(_run, "upgrade_net_proto_binary")
upgrade_net_proto_text = partial(_run, "upgrade_net_proto_text")
upgrade_solver_proto_text = partial(_run, "upgrade_solver_proto_text")

"""What there is to run on."""

import ctypes
from functools import cache

import caffe


@cache
def has_gpu():
    try:
        return bool(caffe.gpu_name())
    except caffe.Error:
        return False


def is_simulated():
    return has_gpu() and caffe.gpu_name() == "Simulated GPU"


def simulated_counts():
    """This thread's allocations, waits and launches so far."""
    function = ctypes.CDLL(caffe._caffe.__file__).simulated_gpu_counts
    function.restype = ctypes.POINTER(ctypes.c_int64 * 3)
    return list(function().contents)

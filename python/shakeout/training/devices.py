"""Where a run computes: `cpu`, `gpu`, or `gpu:1` for the second card."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import caffe

from ..errors import ShakeoutError


def gpu_number(device: str) -> int | None:
    """None for the CPU."""
    named = re.fullmatch(r"cpu|(gpu|cuda)(?::([0-9]{1,4}))?", device.strip().lower())
    if not named:
        raise ShakeoutError(f"unknown device '{device}': use cpu, gpu, or gpu:1 for a second card")
    return int(named[2] or 0) if named[1] else None


def device_name(device: str) -> str:
    """`cpu`, or the card's name. A GPU that cannot be used is refused, with the cause."""
    gpu = gpu_number(device)
    try:
        return "cpu" if gpu is None else str(caffe.gpu_name(gpu))
    except caffe.Error as error:
        raise ShakeoutError(str(error)) from None


def switch_to(gpu: int | None) -> None:
    if gpu is None:
        caffe.set_mode_cpu()
    else:
        caffe.set_device(gpu)
        caffe.set_mode_gpu()


@contextmanager
def running_on(device: str) -> Iterator[None]:
    """Sets this thread's Caffe mode, and afterwards puts back the caller's."""
    device_name(device)
    before = caffe.current_gpu()
    switch_to(gpu_number(device))
    try:
        yield
    finally:
        switch_to(before)

"""Where a run computes: `cpu`, `gpu`, or `gpu:1` for the second card."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import caffe

from ..errors import ShakeoutError

T = TypeVar("T")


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


def with_own_random_stream(seed: int, work: Callable[[], T]) -> T:
    """Caffe's stream belongs to a thread, so work in another leaves the caller's alone."""
    gpu, threads = caffe.current_gpu(), caffe.num_threads()

    def seeded() -> T:
        switch_to(gpu)
        caffe.set_num_threads(threads)
        caffe.set_random_seed(seed % 2**32)
        return work()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(seeded).result()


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

"""Carries a loader worker's tensors to the main process, several times quicker than torch does for batches of text.

torch maps new shared memory for each tensor, and opens a connection to hand it over. Here a small tensor goes in the
message itself, and a middling one through a file in memory that is used again. Large ones stay torch's to send.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from torch.multiprocessing.reductions import reduce_tensor

_MOST_IN_MESSAGE = 1 << 14
_MOST_IN_FILE = 1 << 22
_MOST_FILES = 32
# A file's first byte says whether its tensor has been read.
_FREE, _FULL = b"\0", b"\1"
_HEADER = 4096


@functools.cache
def use_in_this_worker() -> None:
    files: list[int] = []
    ForkingPickler.register(torch.Tensor, functools.partial(_send, files))


def _send(files: list[int], tensor: Any) -> Any:
    try:
        array = tensor.numpy()
    except (TypeError, RuntimeError):  # It is sparse, needs gradients, or has a dtype or device that numpy lacks.
        return reduce_tensor(tensor)
    if array.nbytes > _MOST_IN_FILE or tensor.is_shared() or not array.flags.c_contiguous:
        return reduce_tensor(tensor)
    if array.nbytes <= _MOST_IN_MESSAGE:
        return _from_message, (array.tobytes(), array.shape, array.dtype.str)
    with contextlib.suppress(OSError):
        for file in _free_files(files):
            if os.pwrite(file, array.data, _HEADER) == array.nbytes:
                os.pwrite(file, _FULL, 0)
                return _from_file, (_path(file), array.shape, array.dtype.str)
    return reduce_tensor(tensor)


def _path(file: int) -> str:
    return f"/proc/{os.getpid()}/fd/{file}"


def _free_files(files: list[int]) -> Iterator[int]:
    yield from (file for file in files if os.pread(file, 1, 0) != _FULL)
    # Only on Linux can another process open a file with no name, which vanishes however the worker ends.
    if len(files) < _MOST_FILES and hasattr(os, "O_TMPFILE") and os.access(f"/proc/{os.getppid()}/fd", os.R_OK):
        files.append(os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600))
        yield files[-1]


def _from_message(content: bytes, shape: tuple[int, ...], dtype: str) -> Any:
    return torch.from_numpy(np.frombuffer(content, dtype).reshape(shape).copy())


def _from_file(path: str, shape: tuple[int, ...], dtype: str) -> Any:
    array = np.empty(shape, dtype)
    with open(path, "r+b", buffering=0) as file:
        file.seek(_HEADER)
        if file.readinto(array.data) != array.nbytes:
            raise OSError("a loader worker's tensor is incomplete.")
        os.pwrite(file.fileno(), _FREE, 0)
    return torch.from_numpy(array)

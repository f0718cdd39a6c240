"""Calls this package's C functions. Building them is optional: torch does the same, more slowly."""

import ctypes
from functools import cache
from importlib.util import find_spec

from torch import Tensor


@cache
def library() -> ctypes.CDLL | None:
    """It links to no OpenMP of its own, so it loads only where it can share torch's threads."""
    built = find_spec(f"{__package__}._kernels")
    try:
        return None if built is None else ctypes.CDLL(built.origin)
    except OSError:
        return None


def call(name: str, *arguments: Tensor | int) -> None:
    """Tensors must be contiguous. Their addresses and the sizes are all 64 bits wide."""
    words = (each if isinstance(each, int) else each.data_ptr() for each in arguments)
    getattr(library(), name)(*map(ctypes.c_int64, words))

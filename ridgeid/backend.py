"""The array namespace that stages compute with: NumPy or CuPy."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import linalg, special

from ridgeid.errors import DeviceError

Array: TypeAlias = Any  # NumPy's or CuPy's, which share no static type
Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Backend:
    """An array module, by convention ``xp``, with the few functions that live outside it."""

    name: str
    module: Any
    to_host: Callable[[Array], Array]
    ndtr: Callable[[Array], Array]
    solve_triangular: Callable[..., Array]
    block_elements: int
    """Size of the temporaries in elementwise loops: a CPU wants them in cache, a GPU wants few launches."""

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(object.__getattribute__(self, "module"), name)
        self.__dict__[name] = attribute
        return attribute

    def blocks(self, rows: int, row_elements: int) -> list[slice]:
        """Slices that cover ``rows`` rows in blocks of about ``block_elements``; at least one."""
        size = max(self.block_elements // max(row_elements, 1), 1)
        return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


NUMPY = Backend("cpu", np, np.asarray, special.ndtr, linalg.solve_triangular, block_elements=2**16)


@functools.cache
def select_backend(device: Device) -> Backend:
    """The backend for ``device``; ``"auto"`` takes a GPU if there is one."""
    if device == "cpu":
        return NUMPY
    try:
        import cupy
        from cupyx.scipy import linalg as cuda_linalg
        from cupyx.scipy import special as cuda_special

        cupy.cuda.Device().synchronize()
    except (ImportError, RuntimeError) as error:
        if device == "auto":
            return NUMPY
        raise DeviceError(
            f'device="cuda" needs an NVIDIA GPU and CuPy, which the extras cuda12 and cuda13 install ({error})'
        ) from error
    return Backend("cuda", cupy, cupy.asnumpy, cuda_special.ndtr, cuda_linalg.solve_triangular, block_elements=2**25)

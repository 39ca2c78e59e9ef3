"""Symmetric d × d matrices as vectors of d(d + 1)/2 entries, with the Frobenius inner product kept."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array, Backend


def packed_size(dimensions: int) -> int:
    return dimensions * (dimensions + 1) // 2


def unpacked_size(packed: int) -> int:
    """The least d with at least this many packed entries."""
    return math.ceil((math.sqrt(8 * packed + 1) - 1) / 2)


@functools.lru_cache(maxsize=8)
def _tables(dimensions: int) -> tuple[Array, Array, Array, Array]:
    rows, columns = np.tril_indices(dimensions)
    positions = np.empty((dimensions, dimensions), dtype=np.intp)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return rows, columns, positions, np.where(rows == columns, 1.0, math.sqrt(2))


@dataclass(frozen=True)
class Packing:
    """Index tables on the device. Entries run row by row, so a leading block packs to a prefix."""

    rows: Array
    columns: Array
    positions: Array
    scale: Array

    @classmethod
    def of(cls, xp: Backend, dimensions: int) -> "Packing":
        return cls(*map(xp.asarray, _tables(dimensions)))

    def pack(self, matrices: Array) -> Array:
        return matrices[..., self.rows, self.columns] * self.scale

    def unpack(self, packed: Array) -> Array:
        return (packed / self.scale).take(self.positions, axis=-1)

    def atoms(self, directions: Array) -> Array:
        """The packed u uᵀ of each row u."""
        return directions.take(self.rows, axis=1) * directions.take(self.columns, axis=1) * self.scale

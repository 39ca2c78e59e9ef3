"""Neurons as the walks see them: hyperplanes, across which the values or their slopes jump."""

from dataclasses import dataclass, fields

import numpy as np

from ridgeid.backend import NUMPY, Array

MAX_ERROR = 0.04  # refinement converges from here
SAME_MARGINS = 2.0


def dot(first: Array, second: Array) -> Array:
    """Row by row, and without BLAS, whose last bits vary with the thread count."""
    return (first * second).sum(axis=-1)


@dataclass(frozen=True)
class Planes:
    normals: Array
    """(n, D) unit vectors."""
    anchors: Array
    """(n, D): a point on each hyperplane."""
    offsets: Array
    """(n,): the hyperplane is normal · x = offset."""
    jumps: Array
    """(n, K): half the rise of a step, or the change in slope at a kink."""
    steepness: Array
    """(n,): the norm of the weights."""
    errors: Array
    """(n,): of the normals."""
    offset_errors: Array
    steepness_errors: Array
    """(n,): relative."""

    @classmethod
    def through(cls, anchors: Array, normals: Array, jumps: Array, steepness: Array, errors: Array) -> "Planes":
        return cls(normals, anchors, dot(normals, anchors), jumps, steepness, errors, *np.zeros((2, len(errors))))

    @classmethod
    def none(cls, dimensions: int, outputs: int) -> "Planes":
        return cls.through(
            np.zeros((0, dimensions)), np.zeros((0, dimensions)), np.zeros((0, outputs)), *np.zeros((2, 0))
        )

    def __len__(self) -> int:
        return len(self.errors)

    def __getitem__(self, index: Array) -> "Planes":
        return Planes(*(getattr(self, field.name)[index] for field in fields(self)))

    def __add__(self, other: "Planes") -> "Planes":
        return Planes(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def rows(self, radii: Array) -> tuple[Array, Array]:
        """(n, D + 1) weights and biases up to scale, in coordinates ``radii`` times finer, and their errors."""
        rows = np.column_stack([self.normals / radii, -self.offsets])
        return rows, np.hypot(self.errors, self.offset_errors / np.linalg.norm(rows, axis=1))

    def not_among(self, known: "Planes", radii: Array, margin: float) -> "Planes":
        """Without those that are known already, and with only the most precise of any that were read twice."""
        if not len(self):
            return self
        every = known + self[np.argsort(self.errors)]
        rows, errors = every.rows(radii)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        new, twins = np.arange(len(known), len(every)), np.zeros(len(self), int)
        for block in NUMPY.blocks(len(new), len(every) // 16):
            earlier = np.arange(len(every)) < new[block, None]
            twins[block] = (np.abs(rows[new[block]] @ rows.T) * earlier).argmax(axis=1)
        gaps = np.linalg.norm(rows[new] - rows[twins] * np.sign(dot(rows[new], rows[twins]))[:, None], axis=1)
        strengths = np.linalg.norm(every.jumps, axis=1)
        gaps += np.abs(np.log(strengths[new] / strengths[twins]))
        return every[new[(gaps > SAME_MARGINS * margin * (errors[new] + errors[twins])) | (new == 0)]]

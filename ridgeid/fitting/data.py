"""Recorded inputs and targets, checked."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ridgeid.backend import Array
from ridgeid.errors import InvalidArgumentError

LARGEST_VALUE = 1e75  # its fourth power is finite


@dataclass(frozen=True, eq=False)
class Table:
    x: Array
    """(rows, inputs), in double precision."""
    y: Array
    names: list[str]
    """Of the inputs."""
    notes: list[str] = field(default_factory=list)
    """What of the file was left out."""

    @classmethod
    def of(cls, x: Any, y: Any) -> "Table":
        """From arrays, lists or data frames. One input may be a vector, and the target may be a column."""
        inputs, targets = _numbers("x", x), _numbers("y", y)
        if targets.shape[1] != 1:
            raise InvalidArgumentError("y", f"must hold one number for each row, not {targets.shape[1]}")
        if len(targets) != len(inputs):
            raise InvalidArgumentError("y", f"has {len(targets):,} rows, but x has {len(inputs):,}")
        names = getattr(x, "columns", [f"x[{index}]" for index in range(inputs.shape[1])])
        return cls(inputs, targets[:, 0], [str(name) for name in names])


def usable(values: Array) -> Array:
    return (values <= LARGEST_VALUE) & (values >= -LARGEST_VALUE)


def _numbers(name: str, value: Any) -> Array:
    try:
        if np.iscomplexobj(value):
            raise TypeError
        array = np.asarray(np.ma.filled(value.astype(float), np.nan) if np.ma.isMA(value) else value, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgumentError(name, "must hold real numbers, in rows of equal length") from error
    if array.ndim not in (1, 2) or not array.size:
        raise InvalidArgumentError(name, f"must have rows and at most one more axis, not shape {array.shape}")
    array = array.reshape(len(array), -1)
    if not (good := usable(array)).all():
        row, column = np.unravel_index(good.argmin(), good.shape)
        problem = f"must be finite and within ±{LARGEST_VALUE:g}, but holds {array[row, column]}"
        raise InvalidArgumentError(name, f"{problem} in row {row}, column {column} (counting from 0)")
    return array

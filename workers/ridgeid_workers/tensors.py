"""How rows of inputs become a model's named tensors, and which of its tensors is the answer."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ridgeid.backend import Array
from ridgeid.checks import MAX_INPUTS, check_integer
from ridgeid.errors import InvalidArgumentError

FloatType = Literal["float16", "float32", "float64"]
FLOAT_TYPES: tuple[str, ...] = get_args(FloatType)
ANY_LENGTH = -1
MAX_FIXED_ELEMENTS = 2**24


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...] = (ANY_LENGTH, ANY_LENGTH)
    """The first axis counts rows, unless it is the only one and has a set length: then the tensor is one row."""

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.shape if len(self.shape) == 1 and self.shape[0] > 0 else self.shape[1:]

    @property
    def fixed_rows(self) -> int | None:
        if self.row_shape == self.shape:
            return 1
        return self.shape[0] if self.shape[0] > 0 else None


@dataclass(frozen=True)
class Signature:
    """A model's input tensors. Flattened and set side by side, they make one row of inputs."""

    tensors: tuple[Tensor, ...]

    @classmethod
    def of(cls, tensors: Sequence[Tensor], inputs: int | None) -> "Signature":
        """Check the tensors against the input count, and let that settle a length which they leave open."""
        for tensor in tensors:
            if tensor.dtype not in FLOAT_TYPES:
                kind = f"{reprlib.repr(tensor.name)} is of type {reprlib.repr(tensor.dtype)}"
                raise InvalidArgumentError("inputs", f"must be floating-point numbers, but the model's {kind}")
        if any(length < 0 for tensor in tensors for length in tensor.row_shape):
            tensors = [_settled(tensors, inputs)]
        signature = cls(tuple(tensors))
        check_integer("inputs", signature.inputs, most=MAX_INPUTS)
        if inputs not in (None, signature.inputs):
            raise InvalidArgumentError("inputs", f"is {inputs}, but the model takes {signature.inputs}")
        if (signature.fixed_rows or 1) * signature.inputs > MAX_FIXED_ELEMENTS:
            raise InvalidArgumentError("inputs", f"come in a fixed batch of over {MAX_FIXED_ELEMENTS:,} numbers")
        return signature

    @property
    def inputs(self) -> int:
        return sum(math.prod(tensor.row_shape) for tensor in self.tensors)

    @property
    def fixed_rows(self) -> int | None:
        """The one batch size that the model takes, if it takes no other."""
        return max(tensor.fixed_rows or 0 for tensor in self.tensors) or None

    @property
    def dtype(self) -> type:
        """The coarsest of the types."""
        return np.dtype(min((tensor.dtype for tensor in self.tensors), key=FLOAT_TYPES.index)).type

    def padded(self, rows: Array) -> Array:
        """The rows, with the last one repeated to fill a fixed batch."""
        missing = (self.fixed_rows or 0) - len(rows)
        return np.pad(rows, ((0, missing), (0, 0)), mode="edge") if missing > 0 else rows

    def pack(self, rows: Array) -> dict[str, Array]:
        arrays, start = {}, 0
        for tensor in self.tensors:
            end = start + math.prod(tensor.row_shape)
            shape = tensor.shape if tensor.fixed_rows else (len(rows), *tensor.row_shape)
            arrays[tensor.name] = np.ascontiguousarray(rows[:, start:end], dtype=tensor.dtype).reshape(shape)
            start = end
        return arrays


def _settled(tensors: Sequence[Tensor], inputs: int | None) -> Tensor:
    if inputs is None:
        raise InvalidArgumentError("inputs", "must be given, since the model does not say how many it takes")
    rows, *row_shape = tensors[0].shape
    known = math.prod(length for length in row_shape if length > 0)
    if len(tensors) > 1 or sum(length < 0 for length in row_shape) > 1 or inputs % known:
        shapes = reprlib.repr([list(tensor.shape) for tensor in tensors])
        raise InvalidArgumentError("inputs", f"is {inputs}, which does not settle the model's input shapes {shapes}")
    return replace(tensors[0], shape=(rows, *(inputs // known if length < 0 else length for length in row_shape)))


def choose_output(is_real: Mapping[str, bool], wanted: str | None) -> str:
    """The name of the output to identify: the one asked for, or else the only one that is not labels."""
    names, real = reprlib.repr(list(is_real)), [name for name in is_real if is_real[name]]
    if wanted is not None and wanted not in is_real:
        raise InvalidArgumentError("output", f"must be one of {names}, not {reprlib.repr(wanted)}")
    if not real or wanted not in (None, *real):
        raise InvalidArgumentError(
            "output",
            f"must be scores or probabilities, but {names if wanted is None else repr(wanted)} holds labels or text. "
            'Name one that is, such as "predict_proba" for scikit-learn behind MLServer',
        )
    if wanted is None and len(real) > 1:
        raise InvalidArgumentError("output", f"must name one of {reprlib.repr(real)}")
    return wanted or real[0]

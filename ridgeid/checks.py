"""Argument checks whose errors name the field."""

import math
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from ridgeid.backend import Array
from ridgeid.errors import InvalidArgumentError

MAX_INPUTS = 100_000
MAX_NEURONS = 100_000
MAX_OUTPUTS = 1_000
MAX_COUNT = 2**63 - 1


def check_integer(field: str, value: Any, least: int = 1, most: int = MAX_COUNT) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        allowed = f"of at least {least:,} that fits 64 bits" if most == MAX_COUNT else f"from {least:,} to {most:,}"
        raise InvalidArgumentError(field, f"must be a whole number {allowed}, not {value!r}")


def check_positive(field: str, value: Any, below: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        limit = f" below {below:g}" if math.isfinite(below) else ""
        raise InvalidArgumentError(field, f"must be a finite positive number{limit}, not {value!r}")


def check_choice(field: str, value: Any, literal: Any) -> None:
    if not isinstance(value, str) or value not in get_args(literal):
        raise InvalidArgumentError(field, f"must be one of {', '.join(get_args(literal))}, not {value!r}")


def finite_array(field: str, value: Any) -> Array:
    """A float64 copy of ``value``."""
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgumentError(field, "must hold numbers, in rows of equal length") from error
    if not np.isfinite(array).all():
        raise InvalidArgumentError(field, "must be finite, but holds NaN or infinity")
    return array

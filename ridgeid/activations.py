"""The activations, each defined once with its derivatives of every order and its symmetry."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from numpy.polynomial import HermiteE, Polynomial

from ridgeid.backend import Array, Backend

ActivationName = Literal["tanh", "sigmoid", "softplus", "gelu", "silu", "relu"]

SATURATED = 40.0  # beyond this, 1 + exp(-z) is 1 in double precision


@dataclass(frozen=True)
class Activation:
    """A step satisfies g(z) + g(-z) = ``mirror_sum``; a kink (``mirror_sum`` None) satisfies g(z) - g(-z) = z."""

    derivative: Callable[[Backend, Array, int], Array]
    mirror_sum: float | None

    def __call__(self, xp: Backend, z: Array, order: int = 0) -> Array:
        return self.derivative(xp, z, order)


def _horner(xp: Backend, polynomial: Polynomial, x: Array) -> Array:
    *lower, leading = map(float, polynomial.coef)
    value = xp.full_like(x, leading)
    for coefficient in reversed(lower):
        value *= x
        if coefficient:
            value += coefficient
    return value


@functools.cache
def _tanh_polynomial(order: int) -> Polynomial:
    """p with tanh's derivative of this order equal to p(tanh z)."""
    return Polynomial([0, 1]) if order == 0 else _tanh_polynomial(order - 1).deriv() * Polynomial([1, 0, -1])


@functools.cache
def _gelu_polynomial(order: int) -> Polynomial:
    """p with gelu's derivative of this order, from 2 up, equal to p(z) exp(-z²/2)."""
    hermite = HermiteE.basis(order - 2) - HermiteE.basis(order)
    return Polynomial(hermite.convert(kind=Polynomial).coef * (-1) ** order / math.sqrt(2 * math.pi))


def _logistic(xp: Backend, z: Array, rate: float, height: float) -> Array:
    """height / (1 + exp(-rate z)), in place on one temporary: exp is much quicker than tanh or expit."""
    value = z * -rate
    xp.minimum(value, 2 * SATURATED, out=value)
    xp.exp(value, out=value)
    value += 1
    return xp.divide(height, value, out=value)


def _tanh(xp: Backend, z: Array, order: int) -> Array:
    value = _logistic(xp, z, 2.0, 2.0)
    value -= 1
    return _horner(xp, _tanh_polynomial(order), value) if order else value


def _sigmoid(xp: Backend, z: Array, order: int) -> Array:
    return _tanh(xp, z / 2, order) / 2 ** (order + 1) if order else _logistic(xp, z, 1.0, 1.0)


def _softplus(xp: Backend, z: Array, order: int) -> Array:
    return _sigmoid(xp, z, order - 1) if order else xp.maximum(z, 0) + xp.log1p(xp.exp(-xp.abs(z)))


def _silu(xp: Backend, z: Array, order: int) -> Array:
    value = z * _sigmoid(xp, z, order)
    return value + order * _sigmoid(xp, z, order - 1) if order else value


def _gelu(xp: Backend, z: Array, order: int) -> Array:
    if order == 0:
        return z * xp.ndtr(z)
    bell = xp.exp(-xp.minimum(z * z / 2, 2 * SATURATED))
    if order == 1:
        return xp.ndtr(z) + z * bell / math.sqrt(2 * math.pi)
    return _horner(xp, _gelu_polynomial(order), z) * bell


def _relu(xp: Backend, z: Array, order: int) -> Array:
    if order == 0:
        return xp.maximum(z, 0)
    return (z > 0).astype(z.dtype) if order == 1 else xp.zeros_like(z)


ACTIVATIONS: dict[ActivationName, Activation] = {
    "tanh": Activation(_tanh, mirror_sum=0.0),
    "sigmoid": Activation(_sigmoid, mirror_sum=1.0),
    "softplus": Activation(_softplus, mirror_sum=None),
    "gelu": Activation(_gelu, mirror_sum=None),
    "silu": Activation(_silu, mirror_sum=None),
    "relu": Activation(_relu, mirror_sum=None),
}

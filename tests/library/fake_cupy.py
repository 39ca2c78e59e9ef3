"""A stand-in for CuPy on machines with no GPU.

It offers only functions and methods that CuPy documents, and its arrays refuse to meet NumPy's: data crosses by
``asarray``, ``array`` and ``to_host``, or as one scalar.
"""

import operator
from types import SimpleNamespace

import numpy as np
from scipy import linalg, special

from ridgeid.backend import Backend

FUNCTIONS = """abs any all arange argmax argmin argsort ascontiguousarray broadcast_to clip concatenate cos
count_nonzero cumsum diag diff divide einsum empty empty_like exp eye flatnonzero full full_like hstack hypot isfinite
log log1p matmul maximum mean median minimum multiply ones ones_like outer repeat sign sin sort sqrt square
stack subtract sum take_along_axis tanh tile trace vstack where zeros zeros_like"""
LINALG = "cholesky eigh eigvalsh inv lstsq norm qr solve svd"
METHODS = "T all any argmax argmin astype clip copy max mean min ravel reshape std sum swapaxes take transpose var"
OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor"


class ImplicitCopyError(TypeError):
    pass


def _inward(value):
    if isinstance(value, DeviceArray):
        return value._data
    if isinstance(value, np.ndarray) and value.ndim:
        raise ImplicitCopyError("a host array was used on the device")
    if type(value) in (tuple, list):
        return type(value)(map(_inward, value))
    return value


def _outward(value):
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    return tuple(map(_outward, value)) if isinstance(value, tuple) else value


def _on_device(function):
    def call(*args, **kwargs):
        return _outward(function(*_inward(args), **{name: _inward(value) for name, value in kwargs.items()}))

    return call


class DeviceArray:
    __array_ufunc__ = None

    def __init__(self, data):
        self._data = data

    def __array__(self, *args, **kwargs):
        raise ImplicitCopyError("a device array was used on the host")

    def __reduce__(self):
        raise ImplicitCopyError("a device array left its task")

    def __getattr__(self, name):
        if name in ("shape", "ndim", "size", "dtype"):
            return getattr(self._data, name)
        if name not in METHODS.split():
            raise AttributeError(name)
        attribute = getattr(self._data, name)
        return _on_device(attribute) if callable(attribute) else _outward(attribute)

    def __iter__(self):
        return map(_outward, self._data)

    def __len__(self):
        return len(self._data)

    def __float__(self):
        return float(self._data)

    def __int__(self):
        return int(self._data)

    def __bool__(self):
        return bool(self._data)


for _name in [f"{side}{name}" for name in OPERATORS.split() for side in ("", "r", "i")]:
    setattr(DeviceArray, f"__{_name}__", _on_device(getattr(np.ndarray, f"__{_name}__")))
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert", "getitem", "setitem"):
    setattr(DeviceArray, f"__{_name}__", _on_device(getattr(operator, _name)))


def _upload(data, dtype=None):
    return DeviceArray(np.array(data._data if isinstance(data, DeviceArray) else data, dtype=dtype))


def _namespace(module, names, **more):
    return SimpleNamespace(**{name: _on_device(getattr(module, name)) for name in names.split()}, **more)


STAND_IN = Backend(
    "cuda",
    _namespace(
        np,
        FUNCTIONS,
        linalg=_namespace(np.linalg, LINALG),
        finfo=np.finfo,
        array=_upload,
        asarray=lambda data, dtype=None: (
            data if isinstance(data, DeviceArray) and dtype is None else _upload(data, dtype)
        ),
    ),
    to_host=lambda array: np.array(array._data),
    ndtr=_on_device(special.ndtr),
    solve_triangular=_on_device(linalg.solve_triangular),
    block_elements=2**25,
)

"""The wire formats: v1 (TensorFlow Serving, KServe), v2 (the Open Inference Protocol) and MLflow's.

Decoders raise ValueError, with a phrase that says what is wrong with the reply.
"""

import math
import reprlib
from typing import Any

import numpy as np
from pydantic import BaseModel, NonNegativeInt, ValidationError
from pydantic_core import from_json, to_json

from ridgeid.backend import Array
from ridgeid_workers.endpoints.endpoint import ProtocolName
from ridgeid_workers.tensors import choose_output

HEADER_LENGTH = "Inference-Header-Content-Length"
V2_FLOATS = {"FP16": "float16", "FP32": "float32", "FP64": "float64"}
V2_NAMES = {dtype: name for name, dtype in V2_FLOATS.items()}
JSON_HEADERS = (("Content-Type", "application/json"),)

Encoded = tuple[bytes, tuple[tuple[str, str], ...]]


class _Parameters(BaseModel):
    binary_data_size: NonNegativeInt | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class _Wishes(BaseModel):
    """What a v2 request, or one of the outputs that it asks for, says about the form of the response."""

    parameters: _Parameters | None = None
    outputs: list["_Wishes"] | None = None


class WireTensor(BaseModel):
    """A tensor of the v2 protocol. Its data are in the JSON, flat or nested, or else in the bytes after the JSON."""

    name: str
    datatype: str
    shape: list[NonNegativeInt]
    data: Any = None
    parameters: _Parameters | None = None


def encode_query(protocol: ProtocolName, tensors: dict[str, Array], output: str | None, binary: bool) -> Encoded:
    if protocol == "v2":
        wanted: dict[str, Any] = {"parameters": {"binary_data_output": True}} if binary else {}
        if output is not None:
            wanted["outputs"] = [{"name": output} | ({"parameters": {"binary_data": True}} if binary else {})]
        return encode_tensors("inputs", tensors, binary, wanted)
    lists = {name: tensor.tolist() for name, tensor in tensors.items()}
    value: Any = lists
    if "" in lists:  # a model's only input needs no name
        value = lists[""]
    elif protocol == "v1":
        value = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return to_json({"instances" if protocol == "v1" else "inputs": value}), JSON_HEADERS


def encode_tensors(key: str, tensors: dict[str, Array], binary: bool, others: dict[str, Any]) -> Encoded:
    """A v2 request or response with these tensors under ``key``."""
    entries = [
        {"name": name, "datatype": V2_NAMES[tensor.dtype.name], "shape": tensor.shape}
        | ({"parameters": {"binary_data_size": tensor.nbytes}} if binary else {"data": tensor.ravel().tolist()})
        for name, tensor in tensors.items()
    ]
    header = to_json(others | {key: entries})
    if not binary:
        return header, JSON_HEADERS
    parts = [np.ascontiguousarray(tensor, tensor.dtype.newbyteorder("<")).data for tensor in tensors.values()]
    return b"".join([header, *parts]), (("Content-Type", "application/octet-stream"), (HEADER_LENGTH, str(len(header))))


def decode_answer(
    protocol: ProtocolName, body: bytes, header_length: str | None, rows: int, output: str | None
) -> Array:
    """(rows, K) outputs."""
    if protocol == "v2":
        _, tensors = decode_tensors("outputs", body, header_length)
        name = choose_output({name: tensor.datatype in V2_FLOATS for name, tensor in tensors.items()}, output)
        outputs = tensor_values(tensors[name])
    else:
        outputs = _predictions(body, output)
    if not outputs.size or (rows > 1 and outputs.shape[:1] != (rows,)):
        raise ValueError(f"it has shape {list(outputs.shape)} for {rows} rows")
    return outputs.reshape(rows, -1)


def decode_tensors(key: str, body: bytes, header_length: str | None) -> tuple[dict[str, Any], dict[str, WireTensor]]:
    """A v2 request or response, and the tensors under its ``key`` by name."""
    if header_length is not None and not header_length.isdecimal():
        raise ValueError(f"its {HEADER_LENGTH} is not a number")
    position = len(body) if header_length is None else int(header_length)
    document = parse_json(body[:position])
    entries = member(document, key)
    if not isinstance(entries, list) or not entries:
        raise ValueError(f'its "{key}" is not a list of tensors')
    try:
        tensors = [WireTensor.model_validate(entry) for entry in entries]
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"a tensor's {'.'.join(map(str, first['loc']))} is wrong ({first['msg']})") from None
    for tensor in tensors:
        if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
            tensor.data, position = memoryview(body)[position : position + size], position + size
    return document, {tensor.name: tensor for tensor in tensors}


def asks_for_binary(request: dict[str, Any]) -> bool:
    """Whether a v2 request wants its first output in binary."""
    wishes = _Wishes.model_validate(request)
    own = wishes.outputs[0].parameters if wishes.outputs else None
    if own and own.binary_data is not None:
        return own.binary_data
    return bool(wishes.parameters and wishes.parameters.binary_data_output)


def tensor_values(tensor: WireTensor) -> Array:
    if tensor.datatype not in V2_FLOATS:
        raise ValueError(f"its tensor is of type {reprlib.repr(tensor.datatype)}, not floating-point")
    dtype = np.dtype(V2_FLOATS[tensor.datatype]).newbyteorder("<")
    if isinstance(tensor.data, memoryview):
        values = np.frombuffer(tensor.data, dtype, len(tensor.data) // dtype.itemsize)
    else:
        with np.errstate(over="ignore"):
            values = numbers(tensor.data).astype(dtype)
    if values.size != math.prod(tensor.shape):
        raise ValueError(f"its tensor of shape {reprlib.repr(tensor.shape)} holds {values.size} numbers")
    return values.reshape(tensor.shape)


def _predictions(body: bytes, output: str | None) -> Array:
    """Several outputs come as an object for each row or, from MLflow, as one object of lists."""
    document = parse_json(body)
    predictions = document if isinstance(document, list) else member(document, "predictions")
    if isinstance(predictions, list) and predictions and all(isinstance(row, dict) for row in predictions):
        predictions = {name: [row.get(name) for row in predictions] for name in predictions[0]}
    if isinstance(predictions, dict):
        predictions = predictions[choose_output({name: _is_real(each) for name, each in predictions.items()}, output)]
    return numbers(predictions)


def _is_real(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, float)


def parse_json(text: bytes) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None


def member(document: Any, key: str) -> Any:
    if not isinstance(document, dict) or key not in document:
        raise ValueError(f'it has no "{key}"')
    return document[key]


def numbers(nested: Any) -> Array:
    """Nested lists as floats. They are held as objects first: NumPy would widen every string to the longest."""
    values = np.array(nested, dtype=object)
    kinds = set(map(type, values.ravel()))
    if list in kinds:
        raise ValueError("its rows differ in length")
    if kinds - {int, float}:
        raise ValueError("it holds values that are not numbers")
    try:
        return values.astype(float)
    except OverflowError:
        raise ValueError("it holds a number beyond float64") from None

"""Networks as files: npz, JSON, ONNX and safetensors. The content says which; a file is never unpickled or run."""

from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from ridgeid.checks import check_choice
from ridgeid.errors import InvalidArgumentError
from ridgeid.formats import arrays, onnx_graph
from ridgeid.formats.fields import MAX_FILE_BYTES, PICKLE_ADVICE, from_fields, reading, refusal, to_fields
from ridgeid.network import Network

__all__ = ["MAX_FILE_BYTES", "NetworkFormat", "detect_format", "dumps", "format_for", "load", "loads", "read", "save"]

NetworkFormat = Literal["npz", "json", "onnx", "safetensors"]

_CODECS = {
    "npz": (arrays.write_npz, arrays.read_npz),
    "json": (arrays.write_json, arrays.read_json),
    "onnx": (onnx_graph.write, onnx_graph.read),
    "safetensors": (arrays.write_safetensors, arrays.read_safetensors),
}
_PICKLE_STARTS = (b"\x80", b"ccopy_reg\n", b"\x78\x5e", b"\x78\x9c")  # the last two are joblib's compression
_JSON_PADDING = b" \t\r\n\x00\xef\xbb\xbf\xfe\xff"  # white space, byte-order marks and the zeros of UTF-16
_SNIFFED_BYTES = 4096


def dumps(network: Network, format: NetworkFormat) -> bytes:
    check_choice("format", format, NetworkFormat)
    write, _ = _CODECS[format]
    return write(to_fields(network))


def loads(data: bytes) -> Network:
    format = detect_format(data)
    _, read_fields = _CODECS[format]
    with reading(format):
        fields = read_fields(data)
    return from_fields(fields)


def save(network: Network, path: str | PathLike[str]) -> None:
    """Write the network in the format that the path's suffix names."""
    Path(path).write_bytes(dumps(network, format_for(path)))


def load(path: str | PathLike[str]) -> Network:
    return loads(read(path))


def read(path: str | PathLike[str]) -> bytes:
    """The file's bytes, unless there are too many."""
    _check_size(Path(path).stat().st_size)
    return Path(path).read_bytes()


def format_for(path: str | PathLike[str]) -> NetworkFormat:
    """The format that the path's suffix names."""
    formats: tuple[NetworkFormat, ...] = get_args(NetworkFormat)
    for format in formats:
        if Path(path).suffix.lower() == f".{format}":
            return format
    raise InvalidArgumentError("path", f"must end in one of .{', .'.join(formats)}, not {Path(path).name!r}")


def detect_format(data: bytes) -> NetworkFormat:
    _check_size(len(data))
    if data[8:9] == b"{" and not any(data[4:8]):  # the header's length in 64 bits, then the header
        return "safetensors"
    if data.startswith(b"PK"):
        return "npz"
    if data.startswith(b"\x08"):  # protobuf's field 1, the IR version
        return "onnx"
    if data[:_SNIFFED_BYTES].lstrip(_JSON_PADDING).startswith((b"{", b"[")):
        return "json"
    if data.startswith(_PICKLE_STARTS):
        raise refusal(PICKLE_ADVICE)
    raise refusal("is not ONNX, npz, JSON or safetensors" if data else "is empty")


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise refusal(f"has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")

"""The formats that hold named arrays and no graph: npz, JSON and safetensors."""

import io
import json
import reprlib
import zipfile

import numpy as np

from ridgeid.formats.fields import LABELS, MAX_FILE_BYTES, PICKLE_ADVICE, Fields, refusal, text_labels
from ridgeid.network import PARAMETERS

TORCH_KEYS = {
    "hidden.weight": "weights",
    "hidden.bias": "biases",
    "output.weight": "amplitudes",
    "output.bias": "offset",
    "skip.weight": "linear",
}
MAX_ARRAY_ELEMENTS = MAX_FILE_BYTES // np.dtype(float).itemsize
SAFETENSORS_LENGTH_BYTES = 8


def write_npz(fields: Fields) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **fields)
    return buffer.getvalue()


def read_npz(data: bytes) -> Fields:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if any(member.filename.endswith(".pkl") for member in members):  # as torch.save writes
            raise refusal(PICKLE_ADVICE)
        if sum(member.file_size for member in members) > MAX_FILE_BYTES:
            raise refusal(f"unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
        fields = {}
        for member in members:
            name = member.filename.removesuffix(".npy")
            if name == member.filename or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise refusal(f"is a zip archive, but NumPy did not write its member {reprlib.repr(member.filename)}")
            with archive.open(member) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            if array.size > MAX_ARRAY_ELEMENTS or (name in PARAMETERS and array.dtype.kind not in "iuf"):
                raise refusal(f"must hold at most {MAX_ARRAY_ELEMENTS:,} real numbers in {name}")
            fields[name] = array.item() if name in LABELS else array
    return fields


def write_json(fields: Fields) -> bytes:
    return json.dumps(fields, default=np.ndarray.tolist).encode() + b"\n"


def read_json(data: bytes) -> Fields:
    fields = json.loads(data, object_pairs_hook=_without_repeats)
    if not isinstance(fields, dict):
        raise refusal("must hold a JSON object")
    if fields.get("weights") == [] and fields.get("linear"):  # an empty list has lost its row length
        fields["weights"] = np.empty((0, len(fields["linear"][0])))
    return fields


def _without_repeats(pairs: list[tuple[str, object]]) -> Fields:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise refusal("gives a key twice")
    return fields


def write_safetensors(fields: Fields) -> bytes:
    from safetensors.numpy import save

    tensors = {key: np.ascontiguousarray(fields[name]) for key, name in TORCH_KEYS.items()}
    return save(tensors, metadata=text_labels(fields))


def read_safetensors(data: bytes) -> Fields:
    from safetensors.numpy import load

    tensors = load(data)
    if unknown := sorted(tensors.keys() - TORCH_KEYS.keys()):
        raise refusal(
            f"has the tensors {reprlib.repr(unknown)}, not ridgeid's {', '.join(TORCH_KEYS)}. "
            "Safetensors does not say how tensors connect: export the model to ONNX"
        )
    # The library gives the metadata of files only, not of bytes.
    length = int.from_bytes(data[:SAFETENSORS_LENGTH_BYTES], "little")
    metadata = json.loads(data[SAFETENSORS_LENGTH_BYTES : SAFETENSORS_LENGTH_BYTES + length]).get("__metadata__") or {}
    labels = {name: metadata[name] for name in LABELS if name in metadata}
    return labels | {TORCH_KEYS[key]: tensor for key, tensor in tensors.items()}

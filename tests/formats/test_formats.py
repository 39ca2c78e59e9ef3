import io
import json
import pickle
import subprocess
import sys
import zipfile
from dataclasses import replace
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeid import formats
from ridgeid.activations import ActivationName
from ridgeid.errors import InvalidArgumentError
from ridgeid.links import LinkName
from ridgeid.network import PARAMETERS, Network
from ridgeid.teachers import Teacher

FORMATS = get_args(formats.NetworkFormat)
NETWORK = replace(
    Teacher(4, 6, "silu", family="general", outputs=3).build(), linear=np.arange(12).reshape(4, 3).T / 7, link="softmax"
)
AFFINE = Network(np.empty((0, 4)), linear=[[1, 2, 3, 4]])


def assert_same(found, expected):
    assert repr(found) == repr(expected)
    for name in PARAMETERS:
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def as_json(**changes):
    return json.dumps(json.loads(formats.dumps(NETWORK, "json")) | changes).encode()


def as_npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def as_zip(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def npy_header(shape):
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return buffer.getvalue()


@pytest.mark.parametrize("network", [NETWORK, AFFINE], ids=repr)
@pytest.mark.parametrize("format", FORMATS)
def test_round_trip_is_exact_whatever_the_file_is_called(tmp_path, format, network):
    path = tmp_path / f"network.{format.upper()}"
    formats.save(network, path)
    assert formats.detect_format(path.read_bytes()) == format
    assert_same(formats.load(path.rename(tmp_path / "download")), network)


def test_stored_names_are_stable():
    assert set(np.load(io.BytesIO(formats.dumps(NETWORK, "npz")))) == {
        *PARAMETERS,
        "activation",
        "link",
        "format_version",
    }
    tensors = safetensors.numpy.load(formats.dumps(NETWORK, "safetensors"))
    assert {key: tensor.shape for key, tensor in tensors.items()} == {
        "hidden.weight": (6, 4),
        "hidden.bias": (6,),
        "output.weight": (3, 6),
        "output.bias": (3,),
        "skip.weight": (3, 4),
    }


@pytest.mark.parametrize("link", get_args(LinkName))
@pytest.mark.parametrize("activation", get_args(ActivationName))
def test_onnx_runtime_reproduces_the_network(activation, link):
    network = replace(NETWORK, activation=activation, link=link)
    data = formats.dumps(network, "onnx")
    onnx.checker.check_model(data, full_check=True)
    x = np.random.default_rng(0).standard_normal((500, 4)) * np.geomspace(1e-3, 1e3, 500)[:, None]
    (y,) = onnxruntime.InferenceSession(data).run(None, {"input": x})
    np.testing.assert_allclose(y, network(x), rtol=1e-11, atol=1e-13)


def test_an_edited_onnx_graph_is_not_taken_for_the_network():
    model = onnx.load_model_from_string(formats.dumps(NETWORK, "onnx"))
    model.graph.node[-1].op_type = "Relu"
    with pytest.raises(InvalidArgumentError, match="did not write"):
        formats.loads(model.SerializeToString())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_json_as_editors_save_it(encoding):
    text = "\r\n" + json.dumps(json.loads(as_json()), indent=2).replace("\n", "\r\n")
    assert_same(formats.loads(text.encode(encoding)), NETWORK)


def test_labels_as_people_type_them():
    assert_same(formats.loads(as_json(activation="SiLU ", link="Softmax", format_version=1.0)), NETWORK)


REFUSALS = {
    "is empty": b"",
    "is not ONNX": b"a,b\n1,2\n",
    "skl2onnx": pickle.dumps({"weights": 1}),
    "torch.onnx.export": as_zip("model/data.pkl", b""),
    "allow_pickle": as_npz(weights=np.array([{}])),
    "real numbers": as_npz(weights=np.ones((1, 1), complex), activation="tanh"),
    "NumPy did not write": as_zip("config.json", b"{}"),
    "cannot be read as npz": as_zip("weights.npy", npy_header((10**9, 10**9))),
    "nested too deeply": b"[" * 100_000,
    "JSON object": b"[1]",
    "twice": b'{"weights": [[1]], "weights": [[2]]}',
    "upgrade": as_json(format_version=2),
    "unknown keys .'bias'": as_json(bias=[0]),
    "no activation": as_npz(weights=np.ones((1, 1))),
    "biases must have shape": as_json(biases=[0]),
    "offset must be finite": as_json(offset=[0, 0, float("nan")]),
    "export the model to ONNX": safetensors.numpy.save({"fc1.weight": np.ones((2, 2))}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_cause(cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        formats.loads(REFUSALS[cause])


def test_a_zip_bomb_is_refused_unopened(monkeypatch):
    monkeypatch.setattr(formats.arrays, "MAX_FILE_BYTES", 10**5)
    with pytest.raises(InvalidArgumentError, match="unpacks"):
        formats.loads(as_zip("weights.npy", bytes(10**6)))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(formats.MAX_FILE_BYTES + 1)
    with pytest.raises(InvalidArgumentError, match="limit"):
        formats.load(tmp_path / "huge")


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(InvalidArgumentError, match="safetensors"):
        formats.save(NETWORK, tmp_path / "network.pt")
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(FORMATS), st.floats(0, 1), st.binary(max_size=4), st.integers(0, 4))
def test_damage_gives_a_network_or_a_refusal(format, place, inserted, removed):
    data = formats.dumps(NETWORK, format)
    cut = int(place * len(data))
    try:
        outcome = formats.loads(data[:cut] + inserted + data[cut + removed :])
    except InvalidArgumentError as error:
        outcome = error
    assert isinstance(outcome, Network) or outcome.field == "file"


def test_importing_needs_neither_onnx_nor_safetensors():
    code = "import sys, ridgeid.formats; assert not {'onnx', 'safetensors'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

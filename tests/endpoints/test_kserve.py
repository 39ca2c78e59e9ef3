"""Against a real KServe process. To run these, set RIDGEID_KSERVE_PYTHON=$(.ci/install-kserve)."""

import os
import socket
import subprocess
from pathlib import Path

import httpx
import numpy as np
import onnxruntime
import pytest

import ridgeid
from ridgeid import formats
from ridgeid.errors import BlackBoxError

PYTHON = os.environ.get("RIDGEID_KSERVE_PYTHON")
START_SECONDS = 120

pytestmark = pytest.mark.skipif(not PYTHON, reason="RIDGEID_KSERVE_PYTHON is not set")


@pytest.fixture(scope="module")
def kserve():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        script = Path(__file__).with_name("kserve_models.py")
        process = subprocess.Popen([PYTHON, script, str(descriptor)], pass_fds=[descriptor])
    try:
        httpx.get(url, timeout=START_SECONDS, trust_env=False).raise_for_status()
        yield url
    finally:
        process.kill()
        process.wait()


def predict(kserve, model, x):
    """The model's answers, fetched without ridgeid, and how many rows it had evaluated before them."""
    reply = httpx.post(f"{kserve}/v1/models/{model}:predict", json={"instances": x.tolist()}, trust_env=False).json()
    return np.reshape(reply["predictions"], (len(x), -1)), reply["rows"] - len(x)


@pytest.mark.parametrize(("model", "inputs", "link"), [("diabetes", 10, "identity"), ("wine", 13, "softmax")])
def test_a_trained_network_is_recovered_and_its_export_reproduces_it(kserve, connect, model, inputs, link):
    x = np.random.default_rng(0).uniform(-1, 1, (500, inputs))
    expected, before = predict(kserve, model, x)
    client = connect(f"{kserve}/v2/models/{model}/infer", inputs=inputs)
    result = ridgeid.identify(client, inputs=inputs, link=link, bounds=(-1, 1))
    assert result.verified, result.message
    assert result.network.neurons == 8
    assert result.queries == predict(kserve, model, x)[1] - before - len(x)
    (found,) = onnxruntime.InferenceSession(formats.dumps(result.network, "onnx")).run(None, {"input": x})
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("path", "binary"), [("/v1/models/wine:predict", None), ("/v2/models/wine", True), ("/v2/models/wine", False)]
)
def test_each_wire_format_is_understood(kserve, connect, path, binary):
    x = np.random.default_rng(0).uniform(-1, 1, (500, 13))
    found = connect(kserve + path, inputs=13, binary=binary)(x)
    np.testing.assert_allclose(found, predict(kserve, "wine", x)[0], atol=1e-13)


def test_an_unknown_model_is_reported_in_kserves_words(kserve, connect):
    with pytest.raises(BlackBoxError, match=r"404 .*does not exist"):
        connect(f"{kserve}/v2/models/beer/infer", inputs=3)(np.ones((1, 3)))

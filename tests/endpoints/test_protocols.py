import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeid.errors import BlackBoxError, InvalidArgumentError
from ridgeid.teachers import Teacher
from ridgeid_workers.endpoints import Endpoint
from ridgeid_workers.endpoints.protocols import decode_answer

NETWORK = Teacher(6, 5, family="general", outputs=2).build()
X = np.random.default_rng(0).standard_normal((700, 6))
V1, V2, MLFLOW = "/v1/models/m:predict", "/v2/models/m/infer", "/invocations"


def v2_metadata(*shapes, datatype="FP64"):
    return {"inputs": [{"name": f"x{i}", "datatype": datatype, "shape": shape} for i, shape in enumerate(shapes)]}


def v2_reply(**changes):
    return {"outputs": [{"name": "y", "datatype": "FP64", "shape": [1, 2], "data": [1.0, 2.0]} | changes]}


def assert_answers(client, x=X):
    np.testing.assert_allclose(client(x), NETWORK(x), atol=1e-13)


@pytest.mark.parametrize(
    ("path", "protocol", "posted_to"),
    [
        (V1, "v1", V1),
        ("/v1/models/m", "v1", V1),
        ("/v1/models/m/labels/stable:predict", "v1", "/v1/models/m/labels/stable:predict"),
        ("/v1/projects/p/endpoints/7:predict", "v1", "/v1/projects/p/endpoints/7:predict"),
        ("/team/v2/models/a%20b/versions/3/", "v2", "/team/v2/models/a%20b/versions/3/infer"),
        ("/v2/models/infer", "v2", "/v2/models/infer/infer"),
        ("/serving-endpoints/m/invocations?x=1", "mlflow", "/serving-endpoints/m/invocations"),
    ],
)
def test_the_url_names_the_protocol(path, protocol, posted_to):
    endpoint = Endpoint("http://localhost" + path)
    assert (endpoint.spoken_protocol, endpoint.predict_path) == (protocol, posted_to)


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        ("protocol", {"url": "http://localhost/score"}),
        ("url", {"url": "file:///etc/hosts"}),
        ("url", {"url": "localhost:8080" + V2}),
        ("url", {"url": "http://localhost:99999" + V2}),
        ("headers", {"headers": {"X-Key": "a\r\nHost: b"}}),
        ("headers", {"headers": {"Content-Length": "1"}}),
        ("binary", {"protocol": "v1", "binary": True}),
        ("columns", {"columns": ["a", "a"]}),
        ("concurrency", {"concurrency": 0}),
    ],
)
def test_a_bad_field_is_named(field, fields):
    with pytest.raises(InvalidArgumentError) as caught:
        Endpoint(**{"url": "http://localhost" + V2} | fields)
    assert caught.value.field == field


@pytest.mark.parametrize(("path", "binary"), [(V1, None), (MLFLOW, None), (V2, False), (V2, True)])
@pytest.mark.parametrize("columns", [None, list("abcdef")])
def test_every_protocol_carries_float64(serve, connect, path, binary, columns):
    server = serve(NETWORK)
    assert_answers(connect(server.url + path, inputs=6, binary=binary, columns=columns))
    assert server.evaluated == len(X)
    assert {"Inference-Header-Content-Length" in query.headers for query in server.queries} == {bool(binary)}


def test_a_server_without_binary_tensors_gets_json_at_no_cost(serve, connect):
    server = serve(NETWORK, speaks_binary=False)
    assert_answers(client := connect(server.url + V2, inputs=6))
    assert client.evaluated_rows == server.evaluated == len(X)


@pytest.mark.parametrize(
    ("shapes", "sent"),
    [
        ([[-1, 6]], [[1, 6]]),
        ([[-1, 2, 3]], [[1, 2, 3]]),
        ([[6]], [[6]]),
        ([[8, 6]], [[8, 6]]),
        ([[-1, 4], [-1, 2]], [[1, 4], [1, 2]]),
    ],
)
def test_v2_metadata_gives_names_and_shapes(serve, connect, shapes, sent):
    server = serve(NETWORK, metadata=v2_metadata(*shapes))
    assert_answers(client := connect(server.url + V2), X[:20])
    tensors = server.queries[0].document["inputs"]
    assert [(each["name"], each["shape"]) for each in tensors] == [(f"x{i}", shape) for i, shape in enumerate(sent)]
    assert client.evaluated_rows == server.evaluated == (24 if shapes == [[8, 6]] else 20)


@pytest.mark.parametrize(("signatures", "shape"), [("signature_def", "tensor_shape"), ("signatureDef", "tensorShape")])
def test_v1_metadata_gives_width_and_type(serve, connect, signatures, shape):
    inputs = {"x": {"dtype": "DT_FLOAT", shape: {"dim": [{"size": "-1"}, {"size": "6"}]}}}
    metadata = {"metadata": {"signature_def": {signatures: {"serving_default": {"inputs": inputs}}}}}
    client = connect(serve(NETWORK, metadata=metadata).url + V1)
    assert client.input_dtype is np.float32
    np.testing.assert_allclose(client(X), NETWORK(X.astype(np.float32)), atol=1e-13)


@pytest.mark.parametrize(
    ("metadata", "inputs", "cause"),
    [
        (None, None, "must be given, or the URL corrected: .* 404 .*no metadata"),
        ({"inputs": []}, None, "must be given"),
        ({"inputs": 3}, None, "must be given"),
        (v2_metadata([-1, -1]), None, "must be given"),
        (v2_metadata([-1, 6]), 7, "is 7, but the model takes 6"),
        (v2_metadata([-1, 6], datatype="INT64"), None, "floating-point.*INT64"),
    ],
)
def test_what_the_metadata_lacks_is_asked_for_by_name(serve, connect, metadata, inputs, cause):
    server = serve(NETWORK, metadata=metadata)
    with pytest.raises(InvalidArgumentError, match=f"^inputs .*{cause}"):
        connect(server.url + V2, inputs=inputs)
    assert not server.queries


def test_an_output_can_be_chosen(serve, connect):
    url = serve(None, script=lambda _: (200, {"predictions": [{"id": 1, "a": [0.5], "b": [2.5]}]})).url + V1
    with pytest.raises(BlackBoxError, match=r"output must name one of \['a', 'b'\]"):
        connect(url, inputs=6)(X[:1])
    assert connect(url, inputs=6, output="b")(X[:1]) == 2.5


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        (V1, b"<html>Log in</html>", "not JSON.*Log in"),
        (V1, {"result": [1.0]}, 'no "predictions"'),
        (V1, {"predictions": []}, r"shape \[0\] for 1 rows"),
        (V1, {"predictions": ["1.5"]}, "not numbers"),
        (V1, {"predictions": [None]}, "not numbers"),
        (V1, {"predictions": [[True]]}, "not numbers"),
        (V1, {"predictions": [[1, [2]]]}, "differ in length"),
        (V1, {"predictions": [1.0]}, r"shape \[1\] for \d+ rows"),
        (V1, b"[" * 100_000, "not JSON"),
        (V1, bytes(2**21), "too much for 1 rows"),
        (V2, v2_reply(data=[1.0]), "holds 1 numbers"),
        (V2, v2_reply(shape="wide"), "shape is wrong"),
        (V2, v2_reply(datatype="INT64"), "labels.*predict_proba"),
        (V2, v2_reply(parameters={"binary_data_size": 16}), "holds 0 numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_reply_is_a_clear_error(serve, connect, path, body, cause):
    with pytest.raises(BlackBoxError, match=cause):
        connect(serve(None, script=lambda _: (200, body)).url + path, inputs=6)(X)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["v1", "v2"]), st.integers(0, 110), st.text('[]{}",:-1e.a', max_size=3), st.integers(0, 3))
def test_a_damaged_reply_gives_rows_or_a_value_error(protocol, cut, inserted, removed):
    text = '{"predictions":[[1.5],[2]],"outputs":[{"name":"y","datatype":"FP32","shape":[2,1],"data":[[1.5],[2]]}]}'
    try:
        outcome = decode_answer(protocol, (text[:cut] + inserted + text[cut + removed :]).encode(), None, 2, None)
    except ValueError as error:
        outcome = error
    assert isinstance(outcome, ValueError) or (len(outcome), outcome.dtype.kind) == (2, "f")

import pickle
import warnings
from dataclasses import replace

import numpy as np
import onnx
import onnx.parser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ridgeid import formats
from ridgeid.errors import BlackBoxError, InvalidArgumentError
from ridgeid.teachers import Teacher
from ridgeid_workers.model_files import ModelFile, read_model_file

X = np.random.default_rng(0).standard_normal((50, 4))


def graph(text):
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17, "custom" : 1]>' + text).SerializeToString()


def trained(model, targets):
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(StandardScaler(), model(hidden_layer_sizes=(5,), activation="tanh", random_state=0)).fit(
            X, targets
        )


@pytest.mark.parametrize("link", ["identity", "sigmoid", "softmax"])
@pytest.mark.parametrize("format", ["npz", "json", "safetensors", "onnx"])
def test_own_files_are_black_boxes(format, link):
    network = replace(Teacher(4, 6, "sigmoid", family="general", outputs=3).build(), link=link)
    file = pickle.loads(pickle.dumps(ModelFile.read(formats.dumps(network, format))))
    assert (file.inputs, file.outputs, file.link) == (4, 3, link)
    np.testing.assert_allclose(file.build()(X), network(X), atol=1e-12)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("classes", [["no", "yes"], [0, 1, 2]], ids=str)
def test_a_scikit_learn_classifier_gives_its_probabilities(classes, zipmap):
    model = trained(MLPClassifier, np.resize(classes, len(X)))
    file = ModelFile.read(to_onnx(model, X.astype(np.float32), options={"zipmap": zipmap}).SerializeToString())
    assert (file.inputs, file.link) == (4, "softmax")
    np.testing.assert_allclose(file.build()(X), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("outputs", [1, 2])
def test_a_scikit_learn_regressor(dtype, outputs):
    model = trained(MLPRegressor, X[:, :outputs].squeeze())
    black_box = ModelFile.read(to_onnx(model, X.astype(dtype)).SerializeToString()).build()
    assert black_box.input_dtype is dtype
    np.testing.assert_allclose(black_box(X), model.predict(X).reshape(len(X), -1), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("g (float[1,4] x) => (float[1,4] y) { y = Tanh(x) }", np.tanh(X)),
        ("g (float[8,2,2] x) => (float[8,4] y) <int64[2] s = {8, 4}> { y = Reshape(x, s) }", X),
        ("g (float[4] x) => (float[4] y) { y = Neg(x) }", -X),
        ("g (float[n,3] a, double[n] b) => (float[n,3] y) { y = Neg(a) }", -X[:, :3]),
        ("g (float[1,4] x) => (float[1,4] y) { m = ReduceMean(x) y = Sub(x, m) }", X - X.mean(axis=1)[:, None]),
    ],
    ids=["batch of one", "batch of eight", "no batch axis", "two inputs", "right for one row only"],
)
def test_shapes_as_exporters_leave_them(text, expected):
    np.testing.assert_allclose(ModelFile.read(graph(text)).build()(X), expected, atol=1e-6)


def test_what_is_open_is_asked_for_by_name():
    data = graph("g (float[n,d] x) => (float[n,d] a, float[n,d] b) { a = Neg(x) b = Abs(x) }")
    with pytest.raises(InvalidArgumentError, match=r"output must name one of \['a', 'b'\]"):
        ModelFile.read(data)
    with pytest.raises(InvalidArgumentError, match="inputs must be given"):
        ModelFile.read(data, "b")
    np.testing.assert_allclose(ModelFile.read(data, "b", 4).build()(X), np.abs(X), atol=1e-6)


@pytest.mark.parametrize("location", ["model.onnx.data", "private.key"])
def test_only_the_weights_that_pytorch_leaves_beside_a_model_are_joined_to_it(tmp_path, location):
    network, path = Teacher(4, 6).build(), tmp_path / "model.onnx"
    model = onnx.load_model_from_string(formats.dumps(network, "onnx"))
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)
    (tmp_path / "model.onnx.data").touch()
    if location == "model.onnx.data":
        np.testing.assert_allclose(ModelFile.read(read_model_file(path)).build()(X)[:, 0], network(X))
    else:
        with pytest.raises(InvalidArgumentError, match="another file"):
            ModelFile.read(read_model_file(path))


def with_external_constant():
    model = onnx.load_model_from_string(graph("g (float[n,4] x) => (float[n,4] y) { y = Add(x, c) }"))
    tensor = onnx.numpy_helper.from_array(np.ones(4, np.float32))
    onnx.external_data_helper.set_external_data(tensor, "weights.data")
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["c"], value=tensor))
    return model.SerializeToString()


REFUSALS = {
    "external_data=False": with_external_constant(),
    "custom operator 'custom.Run'": graph(
        """g (float[n,4] x) => (float[n,4] y) <bool c = {1}> {
            y = If <then_branch = t () => (float[n,4] a) { a = custom.Run(x) },
                    else_branch = e () => (float[n,4] b) { b = Neg(x) }> (c) }"""
    ),
    "never end": graph("g (float[n,4] x) => (float[n,4] y) { y = Loop(x) }"),
    "labels": graph("g (float[n,4] x) => (int64[n,1] y) { y = ArgMax <axis = 1> (x) }"),
    "floating-point": graph("g (int64[n,4] x) => (float[n,4] y) { y = Cast <to = 1> (x) }"),
    "Export the model to ONNX": pickle.dumps(MLPRegressor()),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_cause(cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        ModelFile.read(REFUSALS[cause])


def test_a_graph_that_cannot_run_says_so():
    data = graph("g (float[n,4] x) => (float[3,4] y) <int64[2] s = {3, 4}> { y = Reshape(x, s) }")
    with pytest.raises(BlackBoxError, match="could not run"):
        ModelFile.read(data).build()(X)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.floats(0, 1), st.binary(min_size=1, max_size=2))
def test_damage_gives_a_model_or_a_refusal(place, patch):
    data = graph("g (float[1,4] x) => (float[1,4] y) { h = Tanh(x) y = Softmax(h) }")
    cut = int(place * len(data))
    try:
        outcome = ModelFile.read(data[:cut] + patch + data[cut + len(patch) :])
    except InvalidArgumentError as error:
        outcome = error
    assert isinstance(outcome, InvalidArgumentError) or outcome.inputs > 0

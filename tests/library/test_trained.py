"""Networks trained here and now, asked only inside the range of their data."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ridgeid

CASES = {
    "wine": (datasets.load_wine(return_X_y=True), MLPClassifier, 14, "tanh", "softmax"),
    "breast cancer": (datasets.load_breast_cancer(return_X_y=True), MLPClassifier, 10, "logistic", "softmax"),
    "friedman": (datasets.make_friedman1(400, 9, random_state=0), MLPRegressor, 6, "tanh", "identity"),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", CASES)
def test_a_scikit_learn_network_is_recovered(name, dtype):
    (x, y), kind, width, activation, link = CASES[name]
    mlp = kind(hidden_layer_sizes=(width,), activation=activation, learning_rate_init=0.01, max_iter=60, random_state=3)
    model = make_pipeline(StandardScaler(), mlp).fit(x, y)
    predict = model.predict if link == "identity" else model.predict_proba

    bounds = x.min(axis=0), x.max(axis=0)
    result = ridgeid.identify(lambda rows: predict(rows).astype(dtype), x.shape[1], link=link, bounds=bounds)

    assert result.verified, result.message
    assert result.neurons == width
    assert np.abs(result.network(x) - predict(x)).max() < 1e-5
    true, found = mlp.coefs_[0].T, result.network.weights * model[0].scale_
    cosines = (true @ found.T) / np.outer(np.linalg.norm(true, axis=1), np.linalg.norm(found, axis=1))
    assert np.abs(cosines).max(axis=1).min() > 1 - 1e-6

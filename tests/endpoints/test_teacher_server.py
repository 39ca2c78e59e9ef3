import numpy as np
import pytest

from ridgeid import Teacher
from ridgeid_service.teacher_server import MLFLOW_PATH, V1_PATH, V2_PATH, Defences, create_teacher_app
from tests.endpoints.asgi import send

NETWORK = Teacher(3, 4).build()
X = np.random.default_rng(0).standard_normal((2000, 3))


def served(**defences):
    return create_teacher_app(NETWORK, 3, Defences(**defences))


def answers(**defences):
    return np.ravel(send(served(**defences), "POST", V1_PATH, json={"instances": X.tolist()}).json()["predictions"])


def test_all_three_protocols_give_the_networks_answers():
    tensor = {"name": "input", "datatype": "FP64", "shape": X.shape, "data": X.tolist()}
    v2 = send(served(), "POST", V2_PATH, json={"inputs": [tensor]}).json()["outputs"][0]["data"]
    mlflow = send(served(), "POST", MLFLOW_PATH, json={"inputs": X.tolist()}).json()["predictions"]
    for found in (answers(), v2, np.ravel(mlflow)):
        np.testing.assert_allclose(found, NETWORK(X), atol=1e-14)


def test_defences():
    np.testing.assert_array_equal(answers(decimals=2), NETWORK(X).round(2))
    np.testing.assert_array_equal(answers(float32=True), np.float32(NETWORK(np.float32(X))))
    assert np.std(answers(noise=1e-3) - NETWORK(X)) == pytest.approx(1e-3, rel=0.15)


def test_refused_requests_are_not_counted():
    server = served(max_batch_rows=2)
    bodies = [{"instances": rows} for rows in (X[:2].tolist(), X[:3].tolist(), [[1, 2]], [["a", 1, 2]])] + [[]]
    assert [send(server, "POST", V1_PATH, json=body).status_code for body in bodies] == [200, 413, 400, 400, 400]
    assert send(server, "GET", "/usage").json() == {"requests": 1, "rows": 2}

"""Run by KServe's own interpreter: trains two scikit-learn networks, and serves them on an inherited socket."""

import socket
import sys

import kserve
from kserve.model_server import FASTAPI_APP_IMPORT_STRING
from kserve.protocol.rest.server import RESTServer
from kserve.utils.utils import get_predict_input, get_predict_response
from sklearn.datasets import load_diabetes, load_wine
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import minmax_scale, scale


class Served(kserve.Model):
    def __init__(self, name, function):
        super().__init__(name)
        self.function, self.rows, self.ready = function, 0, True

    def predict(self, payload, headers=None):
        rows = get_predict_input(payload)
        self.rows += len(rows)
        response = get_predict_response(payload, self.function(rows), self.name)
        return response | {"rows": self.rows} if isinstance(response, dict) else response


def main(descriptor):
    settings = {"hidden_layer_sizes": (8,), "activation": "tanh", "solver": "lbfgs", "random_state": 0, "max_iter": 40}
    x, y = load_diabetes(return_X_y=True)
    regressor = MLPRegressor(**settings).fit(minmax_scale(x, (-1, 1)), scale(y))
    x, y = load_wine(return_X_y=True)
    classifier = MLPClassifier(**settings).fit(minmax_scale(x, (-1, 1)), y)

    # ModelServer.start would listen on every interface.
    server = kserve.ModelServer(enable_grpc=False)
    server.register_model(Served("diabetes", regressor.predict))
    server.register_model(Served("wine", classifier.predict_proba))
    rest = RESTServer(FASTAPI_APP_IMPORT_STRING, server.dataplane, server.model_repository_extension, http_port=0)
    rest.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    main(int(sys.argv[1]))

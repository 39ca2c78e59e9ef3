import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import ridgeid
from benchmarks.fit_data import NOISE, draw
from ridgeid import formats
from ridgeid.backend import NUMPY
from ridgeid.fitting import pipeline
from ridgeid.fitting.data import Table
from ridgeid.fitting.objective import Objective
from ridgeid.fitting.options import FitOptions
from ridgeid.pool import LocalPool, Worker, no_black_box
from tests.library.fake_cupy import STAND_IN

FUNCTIONS = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "softplus": lambda z: np.logaddexp(z, 0),
    "gelu": lambda z: z * special.ndtr(z),
    "silu": lambda z: z * special.expit(z),
}
DATA = draw("relu", 10, seed=5)
QUICK = {"restarts": 8, "holdout": 0}


def pool(xp=NUMPY):
    return LocalPool(Worker(no_black_box, xp))


def objective(result, x, y, first, second):
    """Equations 2 and 10, written out."""
    risk = np.mean((FUNCTIONS[result.activation](x @ first.T) @ second - y) ** 2)
    return risk + result.penalty * (np.abs(first).sum() + np.abs(second).sum())


@pytest.mark.parametrize("activation", ["linear", "relu"])
@pytest.mark.parametrize("start", ["small", "gaussian", "scaled-gaussian"])
@pytest.mark.parametrize("neurons", [1, 10])
def test_example_1_gives_the_global_optimum_and_not_the_trap(activation, start, neurons):
    optimum = optimize.minimize_scalar(lambda a: ((2 * a * a - 2) ** 2 + (4 * a * a - 1) ** 2) / 2 + 2 * a, (0.4, 0.6))
    for seed in range(3):
        result = ridgeid.fit([2, 4], [2, 1], neurons=neurons, activation=activation, penalty=1, start=start, seed=seed)
        assert result.objective == pytest.approx(optimum.fun, abs=1e-9) == pytest.approx(2.09, abs=0.005)
        assert abs(result.second_layer[0]) == pytest.approx(optimum.x, abs=1e-4)
        assert (result.zero_network, result.held_out_risk, result.zero_risk) == (False, None, 2.5)


def test_the_zero_network_is_named_even_where_every_restart_ends_above_it():
    result = ridgeid.fit([2, 4], [2, 1], neurons=1, activation="linear", penalty=1.5, restarts=1, start="gaussian")
    assert (result.zero_network, result.objective, result.active_inputs) == (True, pytest.approx(2.5), [])
    assert "zero network" in result.message
    assert not result.network([[1.0]]).any()


def test_a_constant_target_gives_its_mean():
    result = ridgeid.fit(DATA.x, np.full(500, 0.1), biases=True, standardize=True, restarts=2)
    assert result.zero_network
    np.testing.assert_allclose(result.network(DATA.test_x), 0.1)


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_the_plain_call_minimises_the_papers_objective_in_the_datas_own_units(activation):
    x, y = DATA.x[:200, :6] * [1, 3, 0.3, 20, 1, 1] + 0.2, 7 * DATA.y[:200] + 1
    result = ridgeid.fit(x, y, neurons=4, activation=activation, penalty=0.05, **QUICK)
    first, second, network = result.first_layer, result.second_layer, result.network
    assert result.objective == pytest.approx(objective(result, x, y, first, second), rel=1e-10)
    np.testing.assert_allclose(network(x), FUNCTIONS[activation](x @ first.T) @ second, atol=1e-10)
    assert not np.append(network.biases, network.offset).any()
    assert result.objective < result.zero_risk
    for layer in (first, second):
        for place in np.ndindex(layer.shape):
            for step in (1e-5, -1e-5):
                layer[place] += step
                assert objective(result, x, y, first, second) > result.objective - 1e-8
                layer[place] -= step


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(FUNCTIONS)),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["proximal", "adam"]),
    st.integers(0, 99),
)
def test_the_report_describes_the_network_in_any_units(activation, biases, standardize, solver, seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=(60, 3))
    x, unit = (base + rng.normal(size=3)) * 10 ** rng.uniform(-4, 4, 3), 10 ** rng.uniform(-4, 4)
    y = unit * (np.abs(base[:, 0]) + base[:, 1] + 3)
    options = {"activation": activation, "biases": biases, "standardize": standardize, "solver": solver, "steps": 60}
    result = ridgeid.fit(x, y, neurons=3, penalty=1e-3, restarts=3, holdout=0, **options)
    risk = np.mean((result.network(x) - y) ** 2)
    scale = result.zero_risk if standardize else 1
    assert result.restarts.training_risks[0] == pytest.approx(risk, rel=1e-6)
    norms = result.first_layer_norm + result.second_layer_norm
    assert result.objective == pytest.approx(risk / scale + 1e-3 * norms, rel=1e-6)
    assert result.restarts.objectives == sorted(result.restarts.objectives)


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_the_gradient_is_that_of_the_risk(activation):
    rng = np.random.default_rng(0)
    risk = Objective(rng.normal(size=(40, 3)), rng.normal(size=40), np.ones(4), activation, biases=True)
    point, steps = rng.normal(size=(1, 9)), 1e-6 * np.eye(9)
    differences = (risk.evaluate(NUMPY, point + steps)[0] - risk.evaluate(NUMPY, point - steps)[0]) / 2e-6
    np.testing.assert_allclose(risk.evaluate(NUMPY, point)[1][0], differences, atol=1e-6)


@pytest.mark.parametrize("activation", ["linear", "relu"])
def test_the_default_penalty_predicts_nearly_as_well_as_the_truth(activation):
    data = draw(activation, 10, seed=7)
    result = ridgeid.fit(data.x, data.y, activation=activation)
    assert np.mean((result.network(data.test_x) - data.test_y) ** 2) < 1.4 * NOISE**2
    assert result.held_out_risk == min(trial.held_out_risk for trial in result.trials)
    assert result.held_out_risk == pytest.approx(NOISE**2, rel=0.4)
    oracle_rate = math.log(500) ** 1.5 * math.sqrt(math.log(500 * 110) / 500)
    assert result.penalty == pytest.approx(result.constant * oracle_rate)


def test_held_out_rows_are_not_trained_on():
    rng = np.random.default_rng(0)
    result = ridgeid.fit(rng.normal(size=(60, 40)), rng.normal(size=60), penalty=1e-4, restarts=2, steps=200)
    assert result.training_risk < 0.01 < 0.5 < result.held_out_risk


def test_the_rates_are_equations_4_and_12():
    options, log = {"neurons": 3, "restarts": 1, "holdout": 0}, math.log(500 * 33)
    oracle = ridgeid.fit(DATA.x, DATA.y, penalty="oracle", constant=0.5, **options)
    heavy = ridgeid.fit(DATA.x, DATA.y, penalty="heavy-tail", tail=3, **options)
    assert oracle.penalty == pytest.approx(0.5 * math.log(500) ** 1.5 * math.sqrt(log / 500))
    assert heavy.penalty == pytest.approx(math.log(500) ** 1.5 * log**3 / math.sqrt(500))


def test_zeros_are_exact_and_the_network_exports():
    result = ridgeid.fit(DATA.x, DATA.y, penalty=0.02, **QUICK)
    assert (result.active_neurons, result.nonzero_weights, len(result.active_inputs)) == (3, 6, 6)
    assert np.count_nonzero(result.network.weights) == 6
    linear = ridgeid.fit(DATA.x, DATA.y, penalty=0.02, activation="linear", **QUICK)
    for network in (result.network, linear.network):
        for format in ("npz", "json", "onnx", "safetensors"):
            np.testing.assert_array_equal(formats.loads(formats.dumps(network, format))(DATA.x), network(DATA.x))


def test_many_sorted_rows_are_fitted_as_well_as_few():
    data = draw("relu", 6, seed=1, rows=20_000)
    order = np.argsort(data.y)
    result = ridgeid.fit(data.x[order], data.y[order], penalty=1e-3, **QUICK)
    assert (result.active_neurons, result.training_risk) == (3, pytest.approx(NOISE**2, rel=0.1))


def test_a_seed_fixes_the_result():
    runs = [ridgeid.fit(DATA.x, DATA.y, penalty=0.01, seed=seed, **QUICK).restarts.objectives for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_the_papers_solvers_come_within_tau_of_a_stationary_point(solver):
    options = {"penalty": 0.01, "activation": "linear", **QUICK}
    best = ridgeid.fit(DATA.x, DATA.y, **options)
    early, late = (ridgeid.fit(DATA.x, DATA.y, solver=solver, steps=steps, **options) for steps in (20, 3000))
    for result in (early, late):
        assert result.tau == pytest.approx(result.objective - best.objective, rel=1e-3)
    assert best.tau < 1e-10 < late.tau < early.tau / 10
    assert best.stationarity < 1e-6 < early.stationarity
    assert (early.restarts.settled, late.restarts.diverged) == (0, 0)


def test_small_batches_learn_too():
    options = FitOptions(solver="sgd", penalty=0, batch_size=64, restarts=2, learning_rate=0.05)
    for network in pipeline.train(pool(), Table.of(DATA.x, DATA.y), options):
        assert np.mean((network(DATA.test_x) - DATA.test_y) ** 2) < 0.05 * DATA.y.var()


@pytest.mark.parametrize(
    "options",
    [
        {"biases": True},
        {"activation": "linear"},
        {"activation": "gelu", "penalty": 0.01},
        {"solver": "adam", "penalty": 0.01, "batch_size": 50},
    ],
    ids=str,
)
def test_a_device_gives_what_numpy_gives(options):
    table, options = Table.of(DATA.x[:200], DATA.y[:200]), FitOptions(restarts=4, neurons=5, steps=300, **options)
    on_host, on_device = (pipeline.run(pool(xp), table, options) for xp in (NUMPY, STAND_IN))
    assert on_device.objective == pytest.approx(on_host.objective, rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"x": [[1.0], [np.nan]], "y": [1, 2]}, "x must be finite.* row 1, column 0"),
        ({"x": np.ma.array([1.0, 2], mask=[0, 1]), "y": [1, 2]}, "x must be finite"),
        ({"x": [[1, 2], [3]]}, "x must hold real numbers"),
        ({"x": DATA.x * 1j}, "x must hold real numbers"),
        ({"y": DATA.y[1:]}, "y has 499 rows, but x has 500"),
        ({"y": DATA.x}, "y must hold one number"),
        ({"x": [1], "y": [1], "penalty": 1}, "x must have at least 2 rows"),
        ({"x": [2, 4], "y": [2, 1]}, "penalty must be given"),
        ({"penalty": -1}, "penalty must be"),
        ({"penalty": "lasso"}, "penalty must be one of oracle"),
        ({"penalty": DATA.y}, "penalty must be"),
        ({"constant": 2}, "constant goes with"),
        ({"holdout": 0}, "holdout must be above 0"),
        ({"learning_rate": 0.1}, "learning_rate is for the solvers"),
        ({"solver": "sgd", "learning_rate": 100, "steps": 50, "penalty": 0.1, "holdout": 0}, "every restart of sgd"),
        ({"width": 3}, "width is not an option"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_named(changes, complaint):
    with pytest.raises(ridgeid.InvalidArgumentError, match=complaint):
        ridgeid.fit(**{"x": DATA.x, "y": DATA.y} | changes)

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import ridgeid
from benchmarks.problems import Problem
from ridgeid import Network
from ridgeid.student import select_neurons
from tests.library.judge import Meter, general, recovered

ROUTE = {"method": "hyperplanes"}


def with_link(network, link):
    return replace(network, amplitudes=network.amplitudes / 3, link=link)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu", "softplus", "gelu", "silu"])
@pytest.mark.parametrize("outputs", [1, 3])
def test_every_activation_is_named_and_read(activation, outputs):
    result = recovered(general(6, 40, activation, outputs), **ROUTE)
    assert (result.method, result.activation) == ("hyperplanes", activation.replace("sigmoid", "tanh"))


@settings(max_examples=25, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.integers(2, 12), st.integers(1, 60), st.sampled_from(["tanh", "relu", "gelu"]), st.integers(0, 999))
def test_any_width_is_recovered(inputs, neurons, activation, seed):
    recovered(general(inputs, neurons, activation, seed=seed), seed=seed, **ROUTE)


@pytest.mark.parametrize("activation", ["tanh", "relu", "silu"])
def test_single_precision_is_refined_to_its_noise(activation):
    recovered(Problem.plain(general(8, 24, activation), noise="float32"), 1e-3, 1e-5, **ROUTE)


@pytest.mark.parametrize(("activation", "bounded"), [("tanh", False), ("relu", False), ("relu", True)])
@pytest.mark.parametrize(("link", "outputs"), [("sigmoid", 1), ("softmax", 4)])
def test_links_are_read_through(activation, bounded, link, outputs):
    recovered(Problem.plain(with_link(general(7, 20, activation, outputs), link), bounded=bounded), **ROUTE)


def test_a_wide_input_costs_little_more_than_a_query_a_parameter():
    for activation in ("tanh", "relu"):
        assert recovered(general(400, 64, activation), **ROUTE).queries < 1.6 * 64 * 402


def test_searches_share_their_round_trips():
    teacher, calls = general(20, 400), []
    result = ridgeid.identify(lambda x: calls.append(len(x)) or teacher(x), 20, **ROUTE)
    assert result.verified
    assert len(calls) < teacher.neurons / 2


@pytest.mark.parametrize(
    ("teacher", "options", "method", "reason"),
    [
        (general(8, 10), {}, "hessian", "smooth"),
        (general(8, 10, "relu"), {}, "hyperplanes", "piecewise linear"),
        (general(4, 30), {}, "hyperplanes", "filled up"),
        (general(4, 30, "gelu"), {"neurons": 30}, "hyperplanes", "30 neurons"),
    ],
)
def test_auto_names_its_route_and_why(teacher, options, method, reason):
    result = recovered(teacher, **options)
    assert result.method == method
    assert reason in result.method_reason


@pytest.mark.parametrize(
    ("teacher", "options", "advice"),
    [
        (general(4, 30), {"bounds": (-2, 2)}, "leave the bounds out"),
        (general(4, 3), {"bounds": (-2, 2), **ROUTE}, 'method="hessian"'),
        (general(4, 30), {"method": "hessian"}, 'method="hyperplanes"'),
        (general(4, 3, "relu"), {"method": "hessian"}, "no Hessians"),
        (general(4, 3), {"activation": "relu"}, "is not relu"),
        (general(4, 3, "gelu"), {"activation": "tanh", **ROUTE}, "is not tanh"),
        (with_link(general(4, 9, "gelu"), "sigmoid"), {"link": "sigmoid", **ROUTE}, "before the link"),
    ],
)
def test_a_route_that_does_not_apply_says_so(teacher, options, advice):
    result = ridgeid.identify(teacher, 4, **options)
    assert not result.verified
    assert advice in result.message


def test_neurons_without_a_trace_in_the_bounds_are_not_invented():
    teacher = general(5, 12, "relu")
    teacher = replace(teacher, biases=np.concatenate([teacher.biases[:8], [40, 50, -40, -50]]))
    result = recovered(Problem.plain(teacher, bounded=True))
    assert result.neurons == 8
    assert result.network.linear.any()


def test_a_neuron_that_acts_in_one_corner_is_found():
    teacher = general(10, 6, "relu")
    reach = 2 * np.abs(teacher.weights[0]).sum()
    teacher = replace(teacher, biases=np.concatenate([[-0.999 * reach], teacher.biases[1:]]))
    assert recovered(Problem.plain(teacher, bounded=True)).neurons == 6


def test_hyperplanes_far_beyond_a_lone_near_one_are_found():
    teacher = general(6, 10, "relu")
    biases = np.concatenate([[1e-3], np.sign(teacher.biases[1:]) * 30 + teacher.biases[1:]])
    assert recovered(replace(teacher, biases=biases)).neurons == 10


@pytest.mark.parametrize("activation", ["tanh", "relu", "softplus"])
def test_a_linear_term_and_large_biases_are_read(activation):
    teacher = general(6, 30, activation)
    recovered(replace(teacher, biases=6 * teacher.biases, linear=np.arange(6.0)[None]), **ROUTE)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_hyperplanes_may_all_meet_at_the_origin(activation):
    recovered(replace(general(6, 30, activation), biases=None), **ROUTE)


def test_steps_that_cancel_are_found():
    """Each neuron has a near twin of the opposite sign, so the levels on either side of the pair are equal."""
    rng = np.random.default_rng(0)
    weights = np.repeat(rng.standard_normal((10, 6)), 2, axis=0) + 0.02 * rng.standard_normal((20, 6))
    recovered(Network(weights / 2, rng.uniform(-1, 1, 20), np.tile([[1.0, -1.0]], 10)), **ROUTE)


@pytest.mark.parametrize("inputs", [1, 5])
def test_parallel_kinks_are_told_apart(inputs):
    teacher = general(inputs, 8, "relu")
    recovered(replace(teacher, weights=np.repeat(teacher.weights[:4], 2, axis=0)))


def test_crossings_that_coincide_on_every_walk_are_not_read_as_one_neuron():
    teacher = general(5, 8)
    teacher = replace(teacher, weights=np.vstack([teacher.weights[:7], 1.7 * teacher.weights[:1]]))
    result = ridgeid.identify(teacher, 5, **ROUTE)
    assert result.verified, result.message
    assert Problem.plain(teacher).errors(result.network)[0] < 1e-6


def test_one_hyperplane_under_two_relus_is_one_neuron():
    teacher = general(5, 8, "relu")
    assert ridgeid.identify(select_neurons(teacher, np.arange(9) % 8), 5).neurons == 8


@pytest.mark.parametrize(
    "impostor",
    [
        pytest.param(
            lambda x: np.sign(x @ general(5, 6).weights.T + 0.3).sum(axis=1) + general(5, 9, seed=1)(x), id="jumps"
        ),
        pytest.param(lambda x: general(6, 8, "relu")(general(5, 12, "relu", 6)(x)), id="two relu layers"),
        pytest.param(lambda x: general(6, 8)(general(5, 12, "tanh", 6)(x) / 3), id="two tanh layers"),
        pytest.param(lambda x: np.sin(x).sum(axis=1), id="waves"),
        pytest.param(lambda x: np.abs(x).max(axis=1), id="max"),
    ],
)
def test_every_search_ends_and_no_impostor_is_verified(impostor):
    """A true jump is bisected until its interval cannot be halved."""
    result = ridgeid.identify(impostor, 5, **ROUTE)
    assert not result.verified
    assert result.queries < 100_000


def test_a_budget_buys_some_of_the_neurons():
    meter = Meter(general(100, 60))
    result = ridgeid.identify(meter, 100, max_queries=7000, **ROUTE)
    assert not result.verified
    assert result.queries == meter.rows <= 7000
    assert 10 < result.neurons < 60


def test_a_black_box_that_overflows_far_out_is_told_why_it_was_asked():
    teacher = general(4, 5)
    with pytest.raises(ridgeid.BlackBoxError, match="Give bounds"):
        ridgeid.identify(lambda x: np.where(np.abs(x).max(axis=1) < 1e3, teacher(x), np.nan), 4, **ROUTE)

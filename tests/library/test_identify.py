from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgeid
from benchmarks.problems import Problem
from ridgeid import Network, PaperSettings, Teacher
from tests.library.judge import general, recovered


@pytest.mark.parametrize(("inputs", "neurons"), [(1, 1), (2, 1), (10, 4), (10, 40), (20, 160), (50, 20)])
def test_the_papers_teachers_are_recovered(inputs, neurons):
    teacher = Teacher(inputs, neurons, seed=1).build()
    result = recovered(teacher, neuron_error=1e-7, neurons=neurons, activation="tanh")
    assert np.allclose(result.network.amplitudes, 1, atol=1e-6)
    assert not result.network.linear.any()


@pytest.mark.parametrize("activation", ["tanh", "softplus", "gelu", "silu"])
def test_width_and_activation_are_found(activation):
    result = recovered(general(12, 30, activation))
    assert (result.neurons, result.activation) == (30, activation)


def test_a_sigmoid_network_is_returned_as_tanh_unless_told():
    teacher = general(6, 5, "sigmoid")
    assert recovered(teacher).network.activation == "tanh"
    assert recovered(teacher, activation="sigmoid").network.activation == "sigmoid"


@pytest.mark.parametrize("told", [1, 20, 60])
def test_a_wrong_width_is_only_a_hint(told):
    assert recovered(general(12, 16), neurons=told).neurons == 16


def test_not_being_told_costs_no_more_queries():
    teacher = general(20, 100)
    assert recovered(teacher).queries <= 1.05 * recovered(teacher, neurons=100, activation="tanh").queries


@pytest.mark.parametrize(("link", "outputs"), [("identity", 5), ("sigmoid", 1), ("sigmoid", 3), ("softmax", 4)])
def test_outputs_share_neurons_behind_a_link(link, outputs):
    recovered(replace(general(10, 20, outputs=outputs), link=link))


@pytest.mark.parametrize("offset", [-30, 25])
def test_outputs_that_mostly_saturate(offset):
    teacher = general(8, 10)
    recovered(replace(teacher, amplitudes=5 * teacher.amplitudes, offset=[offset], link="sigmoid"), neuron_error=1e-5)


def test_queries_grow_with_inputs_times_neurons():
    assert recovered(general(300, 20)).queries < 4 * 300 * 20


def test_kinks_get_the_signs_that_need_no_linear_term():
    assert not recovered(general(12, 14, "softplus")).network.linear.any()


def test_a_true_linear_term_is_kept():
    teacher = replace(general(8, 6), linear=np.ones((1, 8)))
    assert np.allclose(recovered(teacher).network.linear, 1, atol=1e-6)


@pytest.mark.parametrize("slope", [0.0, 3.0])
def test_an_affine_black_box_has_no_neurons(slope):
    result = ridgeid.identify(lambda x: slope * x[:, 0] + 2, 4)
    assert result.verified
    assert result.neurons == 0
    assert result.network(np.ones((1, 4))) == pytest.approx(slope + 2)


def test_inputs_in_very_different_units():
    recovered(Problem(general(6, 8), units=np.array([1e-3, 1, 1, 50, 1e3, 7]), centre=np.zeros(6)))


def test_an_input_that_the_bounds_fix_gets_no_weight():
    teacher = general(6, 4)
    result = ridgeid.identify(teacher, 6, bounds=([-1, -1, 0.5, -1, -1, -1], [1, 1, 0.5, 1, 1, 1]))
    points = np.random.default_rng(0).uniform(-1, 1, (50, 6))
    points[:, 2] = 0.5
    assert not result.network.weights[:, 2].any()
    assert np.allclose(result.network(points), teacher(points), atol=1e-6)


def test_nearly_parallel_and_faint_neurons():
    teacher = general(10, 12)
    weights, amplitudes = teacher.weights.copy(), teacher.amplitudes.copy()
    weights[1] = weights[0] + 0.05 * weights[1]
    amplitudes[0, 2] = 1e-4
    recovered(replace(teacher, weights=weights, amplitudes=amplitudes), neuron_error=1e-5)


@pytest.mark.parametrize(
    ("noise", "level"), [("float32", 0), ("rounded", 3e-5), ("gaussian", 1e-4), ("gaussian", 2e-3)]
)
def test_noisy_answers_are_refined_down_to_their_noise(noise, level):
    limit = max(level, 1e-6)
    problem = Problem.plain(general(12, 20), noise=noise, level=level)
    result = recovered(problem, neuron_error=10 * limit, output_error=limit)
    assert result.choices.stencil == "central"
    assert 0.2 < problem.errors(result.network)[0] / max(result.neuron_errors) < 5


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_neurons_that_noise_hides_from_the_hessians_are_grown(seed):
    recovered(Problem.plain(general(14, 40, seed=seed), noise="gaussian", level=1e-3), 1e-2, 1e-3)


@given(st.integers(0, 10**6).map(Problem.draw).filter(lambda problem: problem.teacher.weights.size < 250))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_random_problems_are_recovered(problem):
    recovered(problem, *((1e-5, 1e-6) if problem.noise == "exact" else (5e-2, 3e-4)))


@pytest.mark.parametrize("activation", ["tanh", "gelu"])
def test_two_seeds_give_the_same_canonical_network(activation):
    teacher = general(9, 24, activation, outputs=1 + (activation == "tanh"))
    first, second = (recovered(teacher, seed=seed).network for seed in (1, 2))
    for name in ("weights", "biases", "amplitudes", "linear", "offset"):
        assert np.allclose(getattr(first, name), getattr(second, name), atol=1e-5)


def test_progress_never_falls_and_every_stage_says_why_it_stopped():
    reports = []
    result = ridgeid.identify(general(12, 8), 12, on_progress=reports.append)
    assert [report.fraction for report in reports] == sorted(report.fraction for report in reports)
    assert (reports[-1].queries, reports[-1].neurons_found) == (result.queries, 8)
    assert all(stage.stopped for stage in result.stages)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_the_papers_method_reaches_its_own_tolerance(activation):
    teacher = Teacher(10, 16, activation).build()
    result = recovered(teacher, 1e-2, 1e-3, method="paper", neurons=16, activation=activation)
    assert (result.method, result.tolerance) == ("paper", 1e-3)
    assert ridgeid.score(teacher, result.network).weight_error < 1e-3


def test_the_papers_settings_are_adjustable():
    few = PaperSettings(restarts=3, power_steps=50, descent_seconds=0.01)
    result = ridgeid.identify(Teacher(10, 16).build(), 10, method="paper", neurons=16, paper=few)
    assert not result.verified
    assert result.neurons <= 3


def test_gradient_descent_can_refine_the_tuned_path():
    result = recovered(general(10, 12), 1e-3, 1e-3, refinement="gradient-descent")
    assert "gradient descent" in {stage.name: stage for stage in result.stages}["refinement"].stopped


@pytest.mark.parametrize(("inputs", "neurons", "outputs"), [(20, 100, 1), (100, 40, 1), (20, 100, 5)])
def test_the_estimate_is_near_the_queries_spent(inputs, neurons, outputs):
    spent = recovered(general(inputs, neurons, outputs=outputs)).queries
    assert 0.7 < ridgeid.estimate(inputs, neurons, outputs).queries / spent < 1.4


@pytest.mark.parametrize("options", [{}, {"neurons": 200}, {"activation": "relu"}])
def test_the_estimate_follows_the_route_to_hyperplanes(options):
    result = ridgeid.identify(Teacher(10, 200, options.get("activation", "tanh")).build(), 10, **options)
    assert result.method == "hyperplanes"
    assert 0.7 < ridgeid.estimate(10, 200, options=ridgeid.Options(**options)).queries / result.queries < 1.4


def test_the_score_measures_a_planted_error():
    teacher = Teacher(5, 4).build()
    student = Network(-teacher.weights[::-1] + 1e-3 * np.eye(5)[0], -teacher.biases[::-1] + 2e-3, -teacher.amplitudes)
    score = ridgeid.score(teacher, student)
    assert (score.weight_error, score.shift_error) == pytest.approx((1e-3, 2e-3))
    assert 1e-4 < score.uniform_error < 1e-2

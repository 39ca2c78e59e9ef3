import csv
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgeid
from ridgeid import SgdSettings, pipeline, sweeps
from ridgeid.backend import NUMPY
from ridgeid.journal import Journal
from ridgeid.pool import LocalPool, Worker, no_black_box
from ridgeid.sweeps import Sweep, SweepResult, bounds, runner
from ridgeid.sweeps.grid import width

POOL = LocalPool(Worker(no_black_box, NUMPY))


@settings(derandomize=True)
@given(st.integers(1, 500), st.sampled_from([1, 2]))
def test_the_width_is_the_papers(inputs, order):
    assert width(inputs, order) == math.ceil(Fraction(2, 5) * inputs**order)


def test_there_is_a_run_for_each_combination():
    steps = []
    axes = {"orders": [1, 1.5], "repetitions": 2, "activations": ["tanh", "gelu"], "noises": [0, 1e-6]}
    result = ridgeid.sweep([6, 6], on_progress=steps.append, **axes)
    assert len({(run.neurons, run.seed, run.activation, run.noise) for run in result.runs}) == len(result.runs) == 16
    assert all(run.verified and run.neurons_found == run.neurons for run in result.runs)
    exact, noisy = ([run.weight_error for run in result.runs if run.noise == noise] for noise in axes["noises"])
    assert np.median(exact) * 10 < np.median(noisy) < 1e-4
    assert [step.fraction for step in steps] == sorted({step.fraction for step in steps})


def test_a_run_can_be_repeated_from_its_record():
    (run,) = ridgeid.sweep([8], orders=[1.5], repetitions=1, seed=5).runs
    teacher = ridgeid.Teacher(run.inputs, run.neurons, seed=run.seed).build()
    alone = ridgeid.identify(teacher, run.inputs, seed=run.seed)
    assert (run.queries, run.weight_error) == (alone.queries, ridgeid.score(teacher, alone.network).weight_error)


def test_a_run_that_fails_or_raises_leaves_the_others_alone(monkeypatch):
    def run_or_raise(pool, inputs, options, run=pipeline.run):
        return 1 / 0 if inputs == 5 else run(pool, inputs, options)

    monkeypatch.setattr(pipeline, "run", run_or_raise)
    result = ridgeid.sweep([5, 6], orders=[1], repetitions=1, methods=["paper", "auto"], activations=["gelu"])
    assert [run.verified for run in result.runs] == [False, False, False, True]
    assert "division by zero" in result.runs[0].message
    assert "must be tanh or sigmoid" in result.runs[1].message


def test_a_resumed_sweep_does_only_the_runs_that_are_left(monkeypatch):
    def stop_at_the_third(step):
        if step.stage == "run 3 of 4":
            raise KeyboardInterrupt

    grid, journal, done = Sweep([6], [1], repetitions=4), Journal(), []
    with pytest.raises(KeyboardInterrupt):
        sweeps.run(POOL, grid, stop_at_the_third, journal)
    whole = sweeps.run(POOL, grid)
    monkeypatch.setattr(runner, "_run", lambda *given, run=runner._run: done.append(given[-1].seed) or run(*given))
    resumed = sweeps.run(POOL, grid, journal=Journal([journal.take_page()]))
    assert done == [2, 3]
    assert [replace(run, seconds=0) for run in resumed.runs] == [replace(run, seconds=0) for run in whole.runs]


def test_the_sgd_student_learns_and_a_wild_rate_diverges():
    """However slow the machine, one chunk of samples is trained on: here that is thousands of steps."""
    sgd = SgdSettings([0.05, 1e38], seconds=1e-3, batch_size=4, samples=2**14)
    fair, wild = ridgeid.sweep(
        [4], orders=[0.5], repetitions=1, methods=["sgd"], family="general", sgd=sgd, seed=1
    ).runs
    assert (fair.neurons, fair.verified, wild.verified) == (1, True, False)
    assert fair.weight_error < 1e-3
    assert fair.queries > 2**14
    assert "diverged" in wild.message


def test_figure_twos_terms_by_hand():
    residuals = np.array([[3.0, 4.0], [-3.0, 0.0]])
    assert bounds.summed_residual(residuals) == 4
    assert bounds.shift_bound(residuals, 0.1) == pytest.approx(2**0.5 * 0.1 + 2**1.5 * (math.log(2) / 2) ** 0.75 * 5)
    assert bounds.descent_bound(residuals) == pytest.approx(2**0.25 * math.log(2) ** 0.75 * (34**0.5 + 3 + 4))


def test_the_papers_method_reports_the_shifts_before_and_after_its_descent():
    def run(**paper):
        paper = ridgeid.PaperSettings(**paper)
        return ridgeid.sweep([10], orders=[1.5], repetitions=1, methods=["paper"], paper=paper).runs[0]

    descended, still = run(), run(learning_rate=1e-30, descent_seconds=1e-3)
    assert descended.initial_shift_error == pytest.approx(still.shift_error, rel=1e-2)
    assert descended.shift_error < descended.initial_shift_error < descended.shift_bound


@pytest.mark.parametrize("message", ['=HYPERLINK("x")', " +1", "-1", "@SUM(A1)", "\t=1", '<b>"a",\nb</b>'])
def test_text_stays_text_in_the_csv(message):
    run = sweeps.Run(**vars(Sweep([6]).cases()[0]), verified=False, queries=3, seconds=1.5, message=message)
    (row,) = csv.DictReader(SweepResult.of([run], 2).to_csv().splitlines(keepends=True))
    assert row["message"] == ("" if message[0] == "<" else "'") + message
    assert (row["queries"], row["weight_error"]) == ("3", "")


@pytest.mark.parametrize(
    ("field", "axes"),
    [
        ("inputs", {"inputs": []}),
        ("inputs", {"inputs": 10}),
        ("orders", {"orders": [1, math.nan]}),
        ("orders", {"orders": [9]}),
        ("methods", {"methods": "sgd"}),
        ("noises", {"noises": [-1]}),
        ("repetitions", {"repetitions": 10**9}),
        ("max_queries", {"max_queries": 0}),
        ("order", {"order": [1]}),
    ],
)
def test_a_bad_field_is_named(field, axes):
    with pytest.raises(ridgeid.InvalidArgumentError) as refused:
        ridgeid.sweep(**{"inputs": [10]} | axes)
    assert refused.value.field == field

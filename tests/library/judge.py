import numpy as np

import ridgeid
from benchmarks.problems import Problem


class Meter:
    """Counts the rows that a black box is asked for, and notes how far out they lie."""

    def __init__(self, function):
        self.function, self.rows, self.low, self.high = function, 0, np.inf, -np.inf

    def __call__(self, x):
        self.rows += len(x)
        self.low, self.high = np.minimum(self.low, x.min(axis=0)), np.maximum(self.high, x.max(axis=0))
        return self.function(x)


def general(inputs, neurons, activation="tanh", outputs=1, seed=0):
    return ridgeid.Teacher(inputs, neurons, activation, seed, "general", outputs).build()


def recovered(problem, neuron_error=1e-6, output_error=1e-7, **options):
    """Identify the problem, or the teacher, and hold the result to everything that a user is promised."""
    problem = problem if isinstance(problem, Problem) else Problem.plain(problem)
    meter = Meter(problem.black_box())
    result = ridgeid.identify(meter, problem.teacher.inputs, **problem.options | options)
    assert result.verified, result.message
    assert result.queries == meter.rows == sum(stage.queries for stage in result.stages)
    if problem.bounded:
        low, high = problem.options["bounds"]
        assert (low <= meter.low).all()
        assert (meter.high <= high).all()
    errors = problem.errors(result.network)
    assert errors[0] <= neuron_error
    assert errors[1] <= output_error
    return result

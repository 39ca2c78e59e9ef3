"""The paper's baseline: a student of the teacher's shape, trained by SGD in single precision on Gaussian samples.

The student starts from random unit weights and zero shifts. Against the paper's teachers, whose amplitudes are one
and whose offset is zero, it is given those, and learns the weights and the shifts.
"""

import itertools
import math
import time
from collections.abc import Iterator

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.fitting.objective import Objective, join
from ridgeid.fitting.options import FitOptions
from ridgeid.fitting.subgradient import iterate
from ridgeid.job import Job
from ridgeid.network import Network
from ridgeid.paper import paper_survey
from ridgeid.probe import Survey
from ridgeid.region import Region
from ridgeid.sweeps.grid import Case, Sweep
from ridgeid.verdict import verify

CHUNK_SAMPLES = 2**14  # between two looks at the clock


def train_student(job: Job, xp: Backend, grid: Sweep, case: Case) -> tuple[Network, bool, str]:
    """The student, whether it passes the check that the paper's method must pass, and a message."""
    rng, settings = job.rng(), grid.sgd
    survey = paper_survey(job, Region.within(case.inputs, None))
    options = FitOptions(solver="sgd", learning_rate=case.learning_rate, batch_size=settings.batch_size)
    weights = rng.standard_normal((case.neurons, case.inputs))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    zeros, ones, free = np.zeros(case.neurons), np.ones(case.neurons), float(grid.family != "paper")
    points = _point(xp, weights, zeros, rng.choice([-1, 1], case.neurons) if free else ones, 0)
    trainable = _point(xp, np.ones_like(weights), ones, free * ones, free)
    deadline, steps, ending = time.monotonic() + settings.seconds, 0, "stopped"
    for chunk in itertools.cycle(_chunks(survey, rng, case, settings.sample_count(case.inputs, case.neurons))):
        count = math.ceil(len(chunk.y) / settings.batch_size)
        with np.errstate(all="ignore"):
            path = iterate(xp, chunk.on(xp, np.float32), points, options, rng, trainable)
            reached = next(itertools.islice(path, count - 1, None))
        if not xp.isfinite(reached).all():
            ending = "diverged"
            break
        points, steps = reached, steps + count
        if time.monotonic() > deadline:
            break
    neurons = xp.to_host(chunk.neurons(points)[0]).astype(float)
    offset = xp.to_host(points[0, -1:])
    student = Network(neurons[:, :-2], neurons[:, -2], neurons[None, :, -1], offset=offset, activation=case.activation)
    verdict = verify(job, survey, student)
    word = "Verified" if verdict.verified else "Not verified"
    residual = f"a residual of {verdict.residual:.0e} of the spread"
    return student, verdict.verified, f"{word}: SGD {ending} after {steps:,} steps, with {residual}."


def _point(xp: Backend, weights: Array, biases: Array, amplitudes: Array, offset: float) -> Array:
    """In the layout of ``Objective``, as a batch of one."""
    neurons = np.column_stack([weights, biases, amplitudes])
    return join(xp, xp.asarray(neurons[None], dtype=np.float32), xp.full((1, 1), offset, dtype=np.float32))


def _chunks(survey: Survey, rng: np.random.Generator, case: Case, samples: int) -> Iterator[Objective]:
    """The samples are asked for as the first epoch reaches them."""
    for start in range(0, samples, CHUNK_SAMPLES):
        x = survey.region.sample(rng, min(CHUNK_SAMPLES, samples - start))
        y = survey.oracle.scores(x)[:, 0]
        x = np.column_stack([x, np.ones(len(x))]).astype(np.float32)
        yield Objective(x, y, np.zeros(case.inputs + 2), case.activation, biases=True)

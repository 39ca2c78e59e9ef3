"""Running a sweep. Each run is one shard, and works through a pool of its own on the worker that has it."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from ridgeid import pipeline
from ridgeid.backend import Array, select_backend
from ridgeid.errors import InvalidArgumentError, RidgeidError
from ridgeid.gate import BudgetSpentError
from ridgeid.job import Job
from ridgeid.journal import Entry, Journal
from ridgeid.metrics import neuron_gaps, score
from ridgeid.network import Network
from ridgeid.options import Options
from ridgeid.oracle import Oracle
from ridgeid.paper import signs_and_shifts
from ridgeid.pool import LocalPool, Pool, Worker, no_black_box
from ridgeid.region import Region
from ridgeid.result import Progress
from ridgeid.sweeps import bounds
from ridgeid.sweeps.baseline import train_student
from ridgeid.sweeps.grid import Case, Sweep
from ridgeid.sweeps.records import Run, SweepResult

log = logging.getLogger("ridgeid")


def sweep(inputs: list[int], *, on_progress: Callable[[Progress], None] | None = None, **axes: Any) -> SweepResult:
    """Identify a grid of random teachers, one after another in this process. The keywords are ``Sweep``'s fields."""
    names = [field.name for field in fields(Sweep)]
    for name in axes.keys() - names:
        raise InvalidArgumentError(name, f"is not a field of a sweep; there are {', '.join(names)}")
    grid = Sweep(inputs, **axes)
    return run(LocalPool(Worker(no_black_box, select_backend(grid.device))), grid, on_progress)


def run(
    pool: Pool, grid: Sweep, on_progress: Callable[[Progress], None] | None = None, journal: Journal | None = None
) -> SweepResult:
    """Spread the runs over the pool, but for those that the journal has."""
    start, cases, journal = time.perf_counter(), grid.cases(), journal or Journal()
    recalled = [journal.recall(case) for case in cases]
    fresh = pool.map(_run, grid, [case for case, (_, known) in zip(cases, recalled, strict=True) if not known])
    shares = np.cumsum([0.0, *(_effort(grid, case) for case in cases)])
    runs: list[Run] = []
    queries = neurons = 0
    for key, known in recalled:
        if on_progress:
            stage, fraction = f"run {len(runs) + 1:,} of {len(cases):,}", float(shares[len(runs)] / shares[-1])
            on_progress(Progress(stage, fraction, queries, neurons))
        done = Run(**json.loads(known[0].tobytes())) if known else next(fresh)
        if not known:
            journal.write(Entry(0, key, np.frombuffer(json.dumps(asdict(done)).encode(), np.uint8)[None]))
        runs.append(done)
        queries, neurons = queries + done.queries, neurons + done.neurons_found
    return SweepResult.of(runs, time.perf_counter() - start)


def _effort(grid: Sweep, case: Case) -> float:
    """Time grows about as fast as the queries, within one method."""
    return min(grid.estimate(case).queries, grid.max_queries or np.inf)


class _Answers:
    """A teacher as a black box, with noise. It counts for itself, since a run that raises has no result to ask."""

    def __init__(self, teacher: Network, case: Case) -> None:
        self._teacher, self._noise, self._rng = teacher, case.noise, np.random.default_rng([case.seed, case.inputs])
        self.rows = 0

    def __call__(self, x: Array) -> Array:
        self.rows += len(x)
        return self._teacher(x) + (self._rng.normal(0, self._noise, len(x)) if self._noise else 0)


def _run(worker: Worker, grid: Sweep, case: Case) -> Run:
    teacher, options = grid.teacher(case), grid.options(case)
    answers, start = _Answers(teacher, case), time.perf_counter()
    pool = LocalPool(Worker(answers, worker.xp))

    def record(verified: bool, message: str) -> Run:
        seconds = time.perf_counter() - start
        return Run(**vars(case), verified=verified, queries=answers.rows, seconds=seconds, message=message)

    try:
        if case.method == "sgd":
            student, verified, message = train_student(Job(pool, options, None, None), worker.xp, grid, case)
        else:
            result = pipeline.run(pool, case.inputs, options)
            student, verified, message = result.network, result.verified, result.message
        done = record(verified, message)  # before the scoring, which is no part of the run's cost
        errors = vars(score(teacher, student, grid.score_points, case.seed))
        if case.method == "paper" and student.neurons == teacher.neurons:
            errors |= _figure_two_terms(pool, options, teacher, student)
    except Exception as error:
        if not isinstance(error, RidgeidError | BudgetSpentError | MemoryError):
            log.exception("the run %s broke off", case)
        return record(False, f"The run broke off: {str(error) or type(error).__name__}.")
    finite = {name: value for name, value in errors.items() if value is not None and np.isfinite(value)}
    return replace(done, neurons_found=student.neurons, **finite)


def _figure_two_terms(pool: Pool, options: Options, teacher: Network, student: Network) -> dict[str, float]:
    """The descent leaves the weights alone, so Algorithm 3 on them gives again the shifts that it started from."""
    job = Job(pool, options, None, None)
    start = signs_and_shifts(job, Oracle(job.gate, Region.within(teacher.inputs, None), "identity"), student.weights)
    residuals = neuron_gaps(teacher, student)[:, :-1]
    return {
        "initial_shift_error": float(np.sqrt(np.mean(neuron_gaps(teacher, start)[:, -1] ** 2))),
        "shift_bound": bounds.shift_bound(residuals, options.paper.difference_step**2),  # central differences
        "descent_bound": bounds.descent_bound(residuals),
        "summed_residual": bounds.summed_residual(residuals),
    }

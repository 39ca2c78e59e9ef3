"""One identification, from the first probe to the verdict. Whatever is heavy runs on the pool."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from ridgeid.backend import select_backend
from ridgeid.canonical import canonical
from ridgeid.errors import InvalidArgumentError
from ridgeid.gate import BudgetSpentError
from ridgeid.job import Job, NotIdentifiableError
from ridgeid.journal import Journal
from ridgeid.messages import budget_message, rejected_message, verified_message, with_link_hint
from ridgeid.options import Options
from ridgeid.pool import BlackBox, LocalPool, Pool, Worker
from ridgeid.region import Region
from ridgeid.result import Progress, Result
from ridgeid.routes import students, survey_for
from ridgeid.student import Student
from ridgeid.verdict import Verdict, describe_region, verify

OnProgress = Callable[[Progress], None] | None


def identify(f: BlackBox, inputs: int, *, on_progress: OnProgress = None, **options: Any) -> Result:
    """Recover the network behind ``f``, which maps an (n, ``inputs``) array to (n,) or (n, K) outputs.

    The keywords are the fields of ``Options``. A black box that cannot be identified gives ``verified=False`` and a
    message that says what to try; bad arguments and a broken black box raise.
    """
    if not callable(f):
        raise InvalidArgumentError("f", f"must be callable, not {type(f).__name__}")
    for name in options.keys() - {field.name for field in fields(Options)}:
        raise InvalidArgumentError(name, f"is not an option; there are {', '.join(f.name for f in fields(Options))}")
    checked = Options(**options)
    return run(LocalPool(Worker(f, select_backend(checked.device))), inputs, checked, on_progress)


def run(
    pool: Pool, inputs: int, options: Options, on_progress: OnProgress = None, journal: Journal | None = None
) -> Result:
    """Identify the black box that the pool's workers hold, paying for no answer that the journal has."""
    options.check_for(inputs)
    job = Job(pool, options, on_progress, journal)
    region, survey, verdict = Region.within(inputs, options.bounds), None, None
    try:
        with job.stage("probe"):
            survey = survey_for(job, region)
        region = survey.region
        for student in students(job, survey):
            job.best = student
            with job.stage("verification"):
                verdict = verify(job, survey, student.network)
            if verdict.verified:
                message = verified_message(student, verdict, options)
                break
        else:
            message = with_link_hint(rejected_message(job, verdict), survey)
    except BudgetSpentError as shortfall:
        message = budget_message(job, shortfall)
    except NotIdentifiableError as reason:
        message = with_link_hint(f"Not identified: {reason}.", survey)
    return _result(job, region, verdict, message)


def _result(job: Job, region: Region, verdict: Verdict | None, message: str) -> Result:
    options, best = job.options, job.best or Student.empty(region.dimensions, max(job.gate.outputs, 1))
    student = canonical(Student(region.export(best.network, link=options.link), best.errors), options.activation)
    values = job.singular_values
    return Result(
        verified=verdict is not None and verdict.verified,
        message=message,
        queries=job.gate.queries,
        seconds=job.seconds,
        black_box_seconds=job.gate.black_box_seconds,
        method=job.route.method,
        method_reason=job.route.reason,
        neurons=student.network.neurons,
        activation=student.network.activation,
        tolerance=options.effective_tolerance,
        residual=verdict.residual if verdict else None,
        region=describe_region(region, best.network) if verdict else "",
        neuron_errors=student.errors.tolist() if np.isfinite(student.errors).all() else [],
        choices=job.choices,
        singular_values=(values / values[0]).tolist() if values.any() else [],
        discoveries=job.discoveries,
        stages=list(job.stages.values()),
        network=student.network,
    )

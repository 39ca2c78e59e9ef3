"""The tuned Hessian route: passes over the Hessians, each with the last student's finite-difference error removed."""

import math
from collections.abc import Iterator

import numpy as np

from ridgeid.hessian.collection import Collection, capacity
from ridgeid.hessian.coupons import collect_directions
from ridgeid.hessian.curves import Lines, fit_neurons
from ridgeid.hessian.lift import Lift, expand
from ridgeid.hessian.span import Evidence, Span, Spectrum, find_span, slice_weights
from ridgeid.job import Job, NotIdentifiableError, _trace
from ridgeid.network import Network
from ridgeid.probe import Survey
from ridgeid.refinement.refiner import Refiner, is_small
from ridgeid.student import Student

MAX_ATTEMPTS = 5
PATIENT_ATTEMPTS = 3
MAX_PASSES = 10
PASS_GAIN = 2.0  # a pass must cut the misfit by this factor for another to follow
NOISE_LIMITED = 1.0
CLEARLY_FULL = 100.0
HOPELESS_ERROR = 0.5
MORE_CENTRES = 0.5


class SpanFullError(NotIdentifiableError):
    """The Hessians span more dimensions than neurons could be told apart in."""


class HessianRoute:
    def __init__(self, job: Job, survey: Survey) -> None:
        self._job, self._survey = job, survey
        self._collection, self._lift, self._refiner = Collection(job, survey), Lift(job, survey), Refiner(job, survey)
        self._obstacle: NotIdentifiableError | None = None

    def students(self) -> Iterator[Student]:
        """Students to verify. Each one that is rejected leads to more Hessians."""
        job, student = self._job, None
        with job.stage("hessians"):
            self._collection.gather(None)
        for attempt in range(MAX_ATTEMPTS):
            if attempt:
                with job.stage("hessians"):
                    self._look_closer(student, attempt)
            student = self._passes(student)
            if student is None:
                continue
            if self._refiner.is_precise(student):
                yield student
            with job.stage("refinement"):
                if (
                    attempt < PATIENT_ATTEMPTS
                    and not is_small(student.network)
                    and self._refiner.lacks_neurons(student)
                ):
                    continue
                job.best = student = self._refiner.refine(student)
            yield student
        if self._obstacle:
            raise self._obstacle

    def _passes(self, student: Student | None) -> Student | None:
        job, covered, self._obstacle = self._job, False, None
        last: Spectrum | None = None
        for _ in range(MAX_PASSES):
            evidence, span = self._span(student.network if student and student.network.neurons else None)
            spectrum = span.spectrum
            _trace(
                f" pass rank {spectrum.rank}/{spectrum.rows} d {evidence.dimensions} central {evidence.stencils.central} misfit {spectrum.misfit:.1e} share {spectrum.truncation_share:.1e} error {spectrum.error:.1e}",
                spectrum.singular_values[[0]],
                spectrum.singular_values[max(spectrum.rank - 3, 0) : spectrum.rank + 3],
            )
            if spectrum.rank > capacity(evidence.dimensions):
                self._obstacle = SpanFullError("full")
                break
            if last and not covered and spectrum.rank <= last.rank and spectrum.misfit > last.misfit / PASS_GAIN:
                break
            last, neurons = spectrum, self._neurons(evidence, span)
            _trace(
                "  ",
                job.stopped,
                neurons.network,
                f"err {np.median([*neurons.errors, 0]):.1e} {neurons.errors.max(initial=0):.1e}",
            )
            with job.stage("hessians"):
                covered = self._collection.cover(neurons.network)
            with job.stage("signs and shifts"):
                job.best = student = self._refiner.complete(neurons.select(neurons.errors < HOPELESS_ERROR))
            if not covered and (spectrum.truncation_share < NOISE_LIMITED or not student.network.neurons):
                break
        return student

    def _span(self, student: Network | None) -> tuple[Evidence, Span]:
        job, collection = self._job, self._collection
        while True:
            evidence = collection.evidence(student)
            with job.stage("span"):
                span = job.dispatch(find_span, evidence)
                job.stopped = f"the singular values fall to the Hessians' error after {span.spectrum.rank:,}"
            with job.stage("hessians"):
                if not collection.gather(student, span.spectrum):
                    return evidence, span

    def _neurons(self, evidence: Evidence, span: Span) -> Student:
        job, stencils = self._job, evidence.stencils
        guesses = slice_weights(evidence, evidence.student) if evidence.student else np.zeros((0, evidence.dimensions))
        with job.stage("directions"):
            found = collect_directions(job, span, guesses)
            _trace("  ", job.stopped)
        if not len(found):
            return Student.empty(self._survey.region.dimensions, job.gate.outputs)
        with job.stage("lift"):
            expansion = job.dispatch(expand, span.hessians, evidence.link, found.directions)
            directions, lift_errors = self._lift(evidence, expansion)
        with job.stage("signs and shifts"):
            told = "tanh" if job.options.activation == "sigmoid" else job.options.activation
            lines = Lines(directions, np.hypot(found.errors, lift_errors), stencils.centres, stencils.simplex.step)
            return job.dispatch(fit_neurons, expansion, lines, evidence.link, told)

    def _look_closer(self, student: Student | None, attempt: int) -> None:
        job, collection, region = self._job, self._collection, self._survey.region
        if not collection.central and (self._obstacle or attempt > 1):
            collection.mirror()
            return
        count = math.ceil(MORE_CENTRES * len(collection.sheet) / 2)
        collection.add_centres(region.explore(job.rng(), count))
        if student is not None:
            collection.add_centres(self._refiner.worst_points(student.network, count))

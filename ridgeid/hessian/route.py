"""The tuned Hessian route: passes over the Hessians, each with the last student's finite-difference error removed."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from ridgeid.hessian.collection import Collection, capacity
from ridgeid.hessian.coupons import collect_directions
from ridgeid.hessian.curves import Lines, fit_neurons
from ridgeid.hessian.lift import Lift, expand
from ridgeid.hessian.span import Evidence, Span, Spectrum, find_span, slice_weights
from ridgeid.job import Job, NotIdentifiableError, _trace
from ridgeid.network import Network
from ridgeid.probe import Survey
from ridgeid.refinement.descent import descend_on_shifts
from ridgeid.refinement.refiner import Refiner, is_small
from ridgeid.student import Student

MAX_ATTEMPTS = 5
MAX_PASSES = 12
PASS_GAIN = 2.0  # a pass must cut the misfit by this factor, or show more neurons, for another to follow
NOISE_LIMITED = 1.0  # the truncation error, over the noise, below which no further pass can help
CLEARLY_FULL = 30.0  # errors: a span that is full by this margin stays full under central differences
HOPELESS_ERROR = 0.5
MORE_CENTRES = 0.25
LONGER_STEP = 8.0
LONGEST_MOVE = 0.5


class SpanFullError(NotIdentifiableError):
    """The Hessians span more dimensions than neurons could be told apart in."""


class HessianRoute:
    def __init__(self, job: Job, survey: Survey, refiner: Refiner) -> None:
        self._job, self._survey, self._refiner = job, survey, refiner
        self._collection, self._lift = Collection(job, survey), Lift(job, survey)
        self._overflow: Spectrum | None = None

    def students(self) -> Iterator[Student]:
        """Students to verify. Each one that is rejected leads to a closer look."""
        job, student = self._job, None
        with job.stage("hessians"):
            self._collection.gather(None)
        for attempt in range(MAX_ATTEMPTS):
            student = self._passes(student)
            if student is not None:
                student = yield from self._finished(student, patient=attempt == 0 and not self._overflow)
            with job.stage("hessians"):
                if self._overflow:
                    self._mirror_or_refuse(self._overflow)
                elif student is not None and attempt + 1 < MAX_ATTEMPTS:
                    self._look_closer(student.network, attempt)

    def _finished(self, student: Student, patient: bool) -> Generator[Student, None, Student]:
        """Offer the student as it is if that may do, and then refined."""
        job, refiner = self._job, self._refiner
        if job.options.refinement == "gradient-descent" and student.network.neurons:
            with job.stage("refinement"):
                student = Student(descend_on_shifts(job, self._survey, student.network), student.errors)
            yield student
            return student
        if refiner.is_precise(student):
            yield student
        with job.stage("refinement"):
            if patient and not is_small(student.network) and refiner.lacks_neurons(student):
                job.stopped = "put off until the missing neurons are found"
                return student
            student = refiner.refine(student)
        yield student
        return student

    def _passes(self, student: Student | None) -> Student | None:
        job, covered, self._overflow = self._job, False, None
        last: Spectrum | None = None
        for _ in range(MAX_PASSES):
            evidence, span = self._span(student.network if student and student.network.neurons else None)
            spectrum = span.spectrum
            _trace(
                f" pass rank {spectrum.rank}/{spectrum.rows} d {evidence.dimensions} step {evidence.stencils.simplex.step} central {evidence.stencils.central} misfit {spectrum.misfit:.1e} share {spectrum.truncation_share:.1e} error {spectrum.error:.1e}",
                spectrum.singular_values[[0]],
                spectrum.singular_values[max(spectrum.rank - 3, 0) : spectrum.rank + 3],
            )
            if spectrum.rank > capacity(evidence.dimensions):
                self._overflow = spectrum
                break
            if last and not covered and spectrum.rank <= last.rank and spectrum.misfit > last.misfit / PASS_GAIN:
                break
            last, neurons = spectrum, self._neurons(evidence, span)
            _trace(
                "  ", neurons.network, f"err {np.median([*neurons.errors, 0]):.1e} {neurons.errors.max(initial=0):.1e}"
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
        if not len(found):
            return Student.empty(self._survey.region.dimensions, job.gate.outputs)
        with job.stage("lift"):
            expansion = job.dispatch(expand, span.hessians, evidence.link, found.directions)
            directions, lift_errors = self._lift(evidence, expansion)
        with job.stage("signs and shifts"):
            told = "tanh" if job.options.activation == "sigmoid" else job.options.activation
            lines = Lines(
                directions, np.hypot(found.errors, lift_errors), stencils.centres, stencils.simplex.step, evidence.link
            )
            return job.dispatch(fit_neurons, expansion, lines, evidence.student, told)

    def _mirror_or_refuse(self, spectrum: Spectrum) -> None:
        most = capacity(self._collection.dimensions)
        if not self._collection.central and spectrum.singular_values[most] < CLEARLY_FULL:
            self._collection.mirror()
        elif self._job.best and spectrum.misfit < 1 / CLEARLY_FULL:
            raise NotIdentifiableError(
                f"a network of {self._job.best.network.neurons:,} neurons explains all but {spectrum.misfit:.0e} of the "
                "Hessians, and the rest is no sum of neurons; a larger tolerance accepts that network as a copy"
            )
        else:
            raise SpanFullError(
                f"the Hessians span more than {most:,} dimensions, the most that {self._collection.dimensions} inputs "
                "allow, so the black box is either deeper than one hidden layer or too wide for Hessians"
            )

    def _look_closer(self, student: Network, attempt: int) -> None:
        """In turn: more Hessians where the student is most wrong, and a longer step, which shows fainter neurons."""
        job, survey, collection = self._job, self._survey, self._collection
        if attempt % 2 == 0:
            count = math.ceil(MORE_CENTRES * len(collection.sheet))
            collection.add_centres(survey.clear_points(job.rng(), count))
            collection.add_centres(self._refiner.worst_points(student, count))
        elif not collection.central:
            collection.mirror()
        else:
            move = min(collection.move * LONGER_STEP, LONGEST_MOVE)
            self._collection, self._lift = Collection(job, survey, move), Lift(job, survey)
            self._collection.gather(student if student.neurons else None)

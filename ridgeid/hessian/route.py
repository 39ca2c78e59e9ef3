"""The tuned Hessian route: passes over the Hessians, each with the last student's finite-difference error removed."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from ridgeid.activations import ActivationName
from ridgeid.hessian.collection import Collection, SpanFullError, capacity
from ridgeid.hessian.coupons import collect_directions
from ridgeid.hessian.curves import SMOOTH_ACTIVATIONS, Lines, fit_neurons
from ridgeid.hessian.lift import Lift, expand
from ridgeid.hessian.span import Evidence, Span, Spectrum, find_span, slice_weights
from ridgeid.job import Job, NotIdentifiableError, log
from ridgeid.messages import counted
from ridgeid.network import Network
from ridgeid.probe import Survey
from ridgeid.refinement.descent import descend_on_shifts
from ridgeid.refinement.refiner import Refiner, is_small
from ridgeid.student import Student

MAX_ATTEMPTS = 5
PATIENT_ATTEMPTS = 3
MAX_PASSES = 20
PASS_GAIN = 2.0  # a pass must cut the misfit by this factor, or show more neurons, for another to follow
NOISE_LIMITED = 1.0  # the truncation error, over the noise, below which no further pass can help
CLEARLY_FULL = 30.0  # errors: a span that is full by this margin stays full under central differences
HOPELESS_ERROR = 0.5
SHARP_DIRECTIONS = 1e-2
SHAPELESS = 30.0  # the error of a curve over that of its direction
MORE_CENTRES = 0.25
LONGER_STEP = 8.0
LONGEST_MOVE = 0.5


class HessianRoute:
    def __init__(self, job: Job, survey: Survey, refiner: Refiner) -> None:
        self._job, self._survey, self._refiner = job, survey, refiner
        self._collection, self._lift = Collection(job, survey), Lift(job, survey)
        self._overflow: Spectrum | None = None
        self._shapeless = False
        """Whether the directions are sharp and yet the activation does not fit along them."""

    def students(self) -> Iterator[Student]:
        """Students to verify. Each one that is rejected leads to a closer look."""
        job, student = self._job, None
        with job.stage("hessians"):
            self._collection.gather(None)
        for attempt in range(MAX_ATTEMPTS):
            student = self._passes(student)
            if student is not None:
                student = yield from self._finished(student, attempt)
            with job.stage("hessians"):
                if self._overflow:
                    self._mirror_or_refuse(self._overflow)
                elif self._shapeless and student is not None:
                    raise NotIdentifiableError(_activation_advice(student.network, job.options.activation))
                elif student is not None and attempt + 1 < MAX_ATTEMPTS:
                    self._look_closer(student.network, attempt)

    def _finished(self, student: Student, attempt: int) -> Generator[Student, None, Student]:
        """Offer the student as it is if that may do, and then refined."""
        job, refiner = self._job, self._refiner
        if job.options.refinement == "gradient-descent" and student.network.neurons:
            with job.stage("refinement"):
                student = Student(descend_on_shifts(job, self._survey, student.network), student.errors)
            yield student
            return student
        if refiner.is_precise(student):
            yield student
        # With exact answers further Hessians are the quick way to a missing neuron; with noise, samples see more.
        patient = attempt < (1 if self._collection.is_noisy else PATIENT_ATTEMPTS) and not (
            self._overflow or self._shapeless
        )
        with job.stage("refinement"):
            if patient and not is_small(student.network) and refiner.lacks_neurons(student):
                job.stopped = "put off until the missing neurons are found"
                return student
            student = refiner.refine(student, may_grow=not (patient or self._overflow or self._shapeless))
        yield student
        return student

    def _passes(self, student: Student | None) -> Student | None:
        job, covered, self._overflow = self._job, False, None
        last: Spectrum | None = None
        for _ in range(MAX_PASSES):
            evidence, span = self._span(student.network if student and student.network.neurons else None)
            spectrum = span.spectrum
            values = spectrum.singular_values[max(spectrum.rank - 2, 0) : spectrum.rank + 2]
            log.debug(
                "rank %d of %d, misfit %.1e, values about the gap %s",
                spectrum.rank,
                spectrum.rows,
                spectrum.misfit,
                values,
            )
            if spectrum.rank > capacity(evidence.dimensions):
                self._overflow = spectrum
                break
            if last and not covered and spectrum.rank <= last.rank and spectrum.misfit > last.misfit / PASS_GAIN:
                break
            last, neurons = spectrum, self._neurons(evidence, span)
            log.debug("%s, worst error %.1e", neurons.network, neurons.errors.max(initial=0))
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
                span = find_span(job, evidence)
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
            student = job.dispatch(fit_neurons, expansion, lines, evidence.student, told)
        sharp = len(found) == span.spectrum.rank and np.median(lines.errors) < SHARP_DIRECTIONS
        self._shapeless = sharp and np.median(student.errors.tolist() or 1) > SHAPELESS * np.median(lines.errors)
        return student

    def _mirror_or_refuse(self, spectrum: Spectrum) -> None:
        most = capacity(self._collection.dimensions)
        if not self._collection.central and spectrum.singular_values[most] < CLEARLY_FULL:
            self._collection.mirror()
        elif self._job.best and spectrum.misfit < 1 / CLEARLY_FULL:
            raise NotIdentifiableError(
                f"a network of {self._job.best.network.neurons:,} neurons explains all but {spectrum.misfit:.0e} of "
                "the Hessians, and the rest is no sum of neurons; a larger tolerance accepts that network as a copy"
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


def _activation_advice(student: Network, told: ActivationName | None) -> str:
    found = f"the Hessians show {counted(student.neurons, 'neuron')}, but their activation"
    if told:
        return f"{found} is not {told}; leave the activation out to have it found"
    return (
        f"{found} is none of {', '.join(SMOOTH_ACTIVATIONS)} or sigmoid; the directions of the weights are still right"
    )

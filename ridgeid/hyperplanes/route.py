"""Walk, read the neurons that were crossed, confirm them, and walk again until nothing is left.

A path from a far point to its opposite crosses every hyperplane once. Crossings that lie too close together to be read
are left to a later walk, on which they lie elsewhere.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ridgeid.backend import Array
from ridgeid.hyperplanes.bends import with_steepness
from ridgeid.hyperplanes.confirmation import confirm
from ridgeid.hyperplanes.guide import Guide
from ridgeid.hyperplanes.kinks import Kinks
from ridgeid.hyperplanes.planes import Planes
from ridgeid.hyperplanes.steps import Steps
from ridgeid.hyperplanes.terrain import choose_terrain
from ridgeid.hyperplanes.walk import Legs
from ridgeid.job import Job, NotIdentifiableError, log
from ridgeid.messages import counted
from ridgeid.network import Network
from ridgeid.probe import TYPICAL_NORM, Survey
from ridgeid.refinement.refiner import Refiner
from ridgeid.result import Choices
from ridgeid.student import Student

FIRST_INTERVALS = (16, 128, 1024, 1024)  # on a leg, in each attempt: neurons that cancel hide between the samples
PATIENT_ATTEMPTS = 3
MAX_WALKS = 400
PATIENCE = 12  # walks in a row that add no neuron
EMPTY_NOISY_WALKS = 3  # noise can hide a crossing behind a known one
MOST_SAMPLES_PER_NEURON = 500  # some 15 are needed, but the width is only roughly known
MOST_SAMPLES = 2**21
NEGLIGIBLE = 0.02  # of the tolerance
CHECKING_QUERIES = 32
GUIDED_INPUTS = 256  # legs times inputs
MOST_GUIDED_LEGS = 8
LEAST_READINGS = 40
LEAST_CONFIRMED = 0.15
MOST_UNREAD = 0.1  # of the known neurons
FEW_UNREAD = 2
ZOOM = 4.0
FAR_ZOOMS = 5
UNREADABLE = (
    "so the black box is too noisy for its width, is deeper than one hidden layer, or has an activation that ridgeid "
    "lacks; ask it for more digits if you can"
)


class Family(Protocol):
    """Steps or kinks."""

    def search(self, legs: Legs, known: Planes, intervals: int, most_samples: int) -> Any:
        """The crossings on these legs that are not known, with their count as ``unexplained``."""

    def readable(self, crossings: Any, negligible: float) -> Array: ...

    def read(self, rng: np.random.Generator, crossings: Any, chosen: Array) -> Planes: ...

    def locate(self, planes: Planes, points: Array, windows: Array) -> tuple[Array, Array]: ...


class HyperplaneRoute:
    def __init__(self, job: Job, survey: Survey) -> None:
        self._job, self._survey, self._refiner = job, survey, Refiner(job, survey)
        with job.stage("probe"):
            terrain = choose_terrain(job, survey)
        self._view, self._activation, self._far = terrain.view, terrain.activation, terrain.far
        self._family: Family = (Steps if terrain.activation == "tanh" else Kinks)(terrain.view)
        self._radii = terrain.view.oracle.region.scale / survey.region.scale
        self._known = Planes.none(survey.region.dimensions, job.gate.outputs)
        self._student = Student.empty(survey.region.dimensions, job.gate.outputs)
        self._guide: Guide | None = None
        self._readings, self._most_samples = 0, int(min(MOST_SAMPLES_PER_NEURON * terrain.rough_width, MOST_SAMPLES))
        radius = float(np.median(terrain.view.oracle.region.scale))
        job.choices = Choices(job.gate.outputs, survey.relative_noise, radius)

    def students(self) -> Iterator[Student]:
        """Students to verify. Each one that is rejected leads to more walks."""
        job, refiner = self._job, self._refiner
        hidden_places = self._survey.region.bounded or self._survey.oracle.link != "identity"
        for attempt, intervals in enumerate(FIRST_INTERVALS):
            known = len(self._known)
            self._explore(intervals, guided=not self._far and (hidden_places or attempt > 0))
            stuck = attempt > self._view.is_exact and len(self._known) == known
            if stuck and not known:
                raise NotIdentifiableError(f"no walk crossed a hyperplane that could be read, {UNREADABLE}")
            with job.stage("signs and shifts"):
                job.best = self._student = refiner.complete(self._student)
            if not stuck and refiner.is_precise(self._student):
                yield self._student
                if not attempt:
                    continue
            with job.stage("refinement"):
                if (
                    not stuck
                    and attempt < PATIENT_ATTEMPTS
                    and self._view.is_exact
                    and refiner.lacks_neurons(self._student)
                ):
                    job.stopped = "put off until the missing neurons are found"
                    continue
                self._student = refiner.refine(self._student, may_grow=stuck)
            yield self._student
            if stuck and not refiner.wants_samples:
                break

    def _explore(self, intervals: int, guided: bool) -> None:
        job, new, fruitless, empty = self._job, self._known[:0], 0, 0
        enough_empty = 1 if self._survey.is_exact else EMPTY_NOISY_WALKS
        for walks in range(1, MAX_WALKS + 1):
            with job.stage("walks"):
                legs = self._guided_legs(len(new)) if guided and self._readings else self._half_circle(fruitless)
                if not len(legs):
                    job.stopped = "the student is within the tolerance at every sample"
                    return
                crossings = self._family.search(legs, self._known, intervals, self._most_samples)
                job.least_neurons = max(job.least_neurons, crossings.unexplained // len(legs), len(self._known))
                empty = 0 if crossings.unexplained else empty + 1
                if empty >= (max(enough_empty, EMPTY_NOISY_WALKS) if guided else enough_empty):
                    job.stopped = f"no crossing was left unexplained after {counted(walks, 'walk')}"
                    return
                if fruitless == PATIENCE or walks == MAX_WALKS:
                    job.stopped = f"{counted(crossings.unexplained, 'crossing')} could not be read"
                    if self._is_too_many(crossings.unexplained / len(legs)):
                        raise NotIdentifiableError(f"{job.stopped} on the last walk, {UNREADABLE}")
                    return
            with job.stage("readings"):
                new = self._read(crossings, fruitless)
                fruitless = 0 if len(new) else fruitless + 1
                self._add(new)
            log.debug(
                "walk %d: %d unexplained, %d new, %d queries", walks, crossings.unexplained, len(new), job.gate.queries
            )

    def _is_too_many(self, unread: float) -> bool:
        """Refinement can grow a few neurons that no walk reads."""
        return unread > max(MOST_UNREAD * len(self._known), FEW_UNREAD)

    def _half_circle(self, fruitless: int) -> Legs:
        """Hyperplanes that are nearly parallel part further out. Those that are exactly so part near the origin."""
        rng, region = self._job.rng(), self._view.oracle.region
        if region.bounded:
            middle, end = self._inner_points(rng, 1)[0], region.corners(rng, 1)[0]
        elif self._far:
            middle, end = region.sample(rng, 2, ZOOM ** (fruitless % FAR_ZOOMS) if self._view.is_exact else 1.0)
        else:
            middle, end = region.sample(rng, 2, max(ZOOM**-fruitless, 1 / self._radii[0]))
        return Legs.between(middle, np.stack([end, -end]))

    def _guided_legs(self, last_found: int) -> Legs:
        """Few while neurons are plenty, since one that lies on several legs is read on each."""
        job, network = self._job, self._student.network
        self._guide = self._guide or Guide(job, self._survey, self._refiner, network)
        count = math.ceil(
            min(GUIDED_INPUTS / network.inputs, MOST_GUIDED_LEGS) / (1 + last_found / MOST_GUIDED_LEGS) ** 2
        )
        ends = self._guide.destinations(network, count) / self._radii
        return Legs.between(self._inner_points(job.rng(), len(ends)), ends)

    def _inner_points(self, rng: np.random.Generator, count: int) -> Array:
        """Clear of the bounds, so that the legs from them leave room for steps along every axis."""
        region = self._view.oracle.region
        return rng.uniform(-1 / 2, 1 / 2, (count, region.dimensions)) / (1 if region.bounded else self._radii)

    def _read(self, crossings: Any, fruitless: int) -> Planes:
        job, view, known = self._job, self._view, self._known
        if not crossings.unexplained:
            return known[:0]
        chosen = self._family.readable(crossings, 1.0 if fruitless else NEGLIGIBLE * job.options.effective_tolerance)
        if not len(chosen):
            return known[:0]
        most_each = 2 * (view.dimensions + CHECKING_QUERIES)
        job.expect(most_each)
        chosen = chosen[: int(min(job.gate.remaining / most_each, len(chosen)))]
        planes = self._family.read(job.rng(), crossings, chosen)
        planes = replace(planes, normals=job.gate.settle(planes.normals), anchors=job.gate.settle(planes.anchors))
        width = len(known) + crossings.unexplained
        planes, windows = confirm(view, self._family.locate, job.rng(), planes, width, self._far)
        log.debug("%d read, %d confirmed, worst error %.1e", len(chosen), len(planes), planes.errors.max(initial=0))
        if len(planes) and self._activation not in ("tanh", "relu"):
            planes, self._activation = with_steepness(view, planes, windows, self._activation)
        self._readings += len(chosen)
        futile = self._readings >= LEAST_READINGS and len(known) + len(planes) < LEAST_CONFIRMED * self._readings
        if futile and self._is_too_many(len(chosen) - len(planes)):
            raise NotIdentifiableError(
                f"only {len(known) + len(planes):,} of {self._readings:,} crossings continue as hyperplanes, "
                + UNREADABLE
            )
        return planes.not_among(known, self._radii, view.margin)

    def _add(self, planes: Planes) -> None:
        """Add the planes to the student, as neurons in working coordinates."""
        if not len(planes):
            return
        assert self._activation is not None
        rows, errors = planes.rows(self._radii)
        is_relu = self._activation == "relu"
        steepness = TYPICAL_NORM / np.linalg.norm(rows[:, :-1], axis=1) if is_relu else planes.steepness
        amplitudes = (planes.jumps * self._view.noise.typical).T / (1 if self._activation == "tanh" else steepness)
        errors = np.hypot(errors, planes.steepness_errors)
        rows, old = rows * steepness[:, None], self._student.network
        network = Network(
            np.vstack([old.weights, rows[:, :-1]]),
            np.append(old.biases, rows[:, -1]),
            np.hstack([old.amplitudes, amplitudes]),
            activation=self._activation,
        )
        self._known += planes
        self._job.best = self._student = Student(network, np.append(self._student.errors, errors))
        self._job.neurons_found = network.neurons

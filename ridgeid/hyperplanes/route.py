"""Walk, read the neurons that were crossed, confirm them, and walk again until nothing is left.

A path from a far point to its opposite crosses every hyperplane once. Crossings that lie too close together to be read
are left to a later walk, on which they lie elsewhere.
"""

import math
from collections.abc import Iterator

import numpy as np

from ridgeid.backend import Array
from ridgeid.hyperplanes.census import Census, UnreadableError
from ridgeid.hyperplanes.guide import Guide
from ridgeid.hyperplanes.terrain import choose_terrain
from ridgeid.hyperplanes.walk import Legs
from ridgeid.job import Job, log
from ridgeid.messages import counted
from ridgeid.probe import Survey
from ridgeid.refinement.refiner import Refiner
from ridgeid.result import Choices
from ridgeid.student import Student

FIRST_INTERVALS = (16, 128, 1024, 1024)  # on a leg, in each attempt: neurons that cancel hide between the samples
MAX_WALKS = 400
PATIENCE = 12  # walks in a row that add no neuron
EMPTY_WALKS = 3  # noise can hide a crossing behind a known one, and a guided walk does not cross everything
GUIDED_INPUTS = 256  # legs times inputs
MOST_GUIDED_LEGS = 8
ZOOM = 4.0
FAR_ZOOMS = 5


class HyperplaneRoute:
    def __init__(self, job: Job, survey: Survey) -> None:
        self._job, self._survey, self._refiner = job, survey, Refiner(job, survey)
        with job.stage("probe"):
            self._terrain = choose_terrain(job, survey)
        self._census, self._region = Census(job, self._terrain), self._terrain.view.oracle.region
        self._guide: Guide | None = None
        job.choices = Choices(job.gate.outputs, survey.relative_noise, float(np.median(self._region.scale)))

    def students(self) -> Iterator[Student]:
        """Students to verify. Each one that is rejected leads to more walks."""
        job, refiner, census, exact = self._job, self._refiner, self._census, self._survey.is_exact
        hidden_places = self._region.bounded or self._survey.oracle.link != "identity"
        for attempt, intervals in enumerate(FIRST_INTERVALS):
            known = len(census)
            if not refiner.wants_samples:
                guided = not self._terrain.far and (hidden_places or attempt > 0)
                self._explore(intervals if exact else FIRST_INTERVALS[0], guided)
            stuck = len(census) == known and attempt > (1 if exact else 0)
            if stuck and not known:
                raise UnreadableError("no walk crossed a hyperplane that could be read")
            with job.stage("signs and shifts"):
                job.best = census.student = refiner.complete(census.student)
            if not stuck and refiner.is_precise(census.student):
                yield census.student
                if not attempt:
                    continue
            # With exact answers, further walks are the quick way to a missing neuron.
            patient = exact and not stuck and attempt + 1 < len(FIRST_INTERVALS)
            with job.stage("refinement"):
                if patient and refiner.lacks_neurons(census.student):
                    job.stopped = "put off until the missing neurons are found"
                    continue
                census.student = refiner.refine(census.student, may_grow=stuck)
            yield census.student
            if stuck and not refiner.wants_samples:
                break

    def _explore(self, intervals: int, guided: bool) -> None:
        job, census, found, fruitless, empty = self._job, self._census, 0, 0, 0
        for walks in range(1, MAX_WALKS + 1):
            with job.stage("walks"):
                legs = self._guided_legs(found) if guided and census.readings else self._half_circle(fruitless)
                if not len(legs):
                    job.stopped = "no sample is left at which the student is out of tolerance"
                    return
                crossings = census.search(legs, intervals)
                empty = 0 if crossings.unexplained else empty + 1
                if empty >= (1 if self._survey.is_exact and not guided else EMPTY_WALKS):
                    job.stopped = f"no crossing was left unexplained after {counted(walks, 'walk')}"
                    return
                if fruitless == PATIENCE or walks == MAX_WALKS:
                    job.stopped = f"{counted(crossings.unexplained, 'crossing')} could not be read on the last walk"
                    if census.is_too_many(crossings.unexplained / len(legs)):
                        raise UnreadableError(job.stopped)
                    return
            with job.stage("readings"):
                found = census.read(crossings, choosy=not fruitless)
                fruitless = 0 if found else fruitless + 1
            log.debug("walk %d: %d unexplained, %d new", walks, crossings.unexplained, found)

    def _half_circle(self, fruitless: int) -> Legs:
        """Hyperplanes that are nearly parallel part further out. Those that are exactly so part near the origin."""
        rng, region = self._job.rng(), self._region
        if region.bounded:
            middle, end = self._inner_points(rng, 1)[0], region.corners(rng, 1)[0]
        elif self._terrain.far:
            middle, end = region.sample(rng, 2, ZOOM ** (fruitless % FAR_ZOOMS) if self._survey.is_exact else 1.0)
        else:
            middle, end = region.sample(rng, 2, max(ZOOM**-fruitless, 1 / self._terrain.radii[0]))
        return Legs.between(middle, np.stack([end, -end]))

    def _guided_legs(self, last_found: int) -> Legs:
        """Few while neurons are plenty, since one that lies on several legs is read on each."""
        job, network = self._job, self._census.student.network
        self._guide = self._guide or Guide(job, self._survey, self._refiner, network)
        most = min(GUIDED_INPUTS / network.inputs, MOST_GUIDED_LEGS)
        ends = self._guide.destinations(network, math.ceil(most / (1 + last_found / MOST_GUIDED_LEGS) ** 2))
        return Legs.between(self._inner_points(job.rng(), len(ends)), ends / self._terrain.radii)

    def _inner_points(self, rng: np.random.Generator, count: int) -> Array:
        """Clear of the bounds, so that the legs from them leave room for steps along every axis."""
        points = rng.uniform(-1 / 2, 1 / 2, (count, self._region.dimensions))
        return points if self._region.bounded else points / self._terrain.radii

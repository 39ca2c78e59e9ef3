"""Hessians, added in rounds until their span stops growing.

The rank seen so far is a lower bound on the width. Each round brings the slice and the number of Hessians to what
that many neurons would need, so finding the width costs no more queries than being told it.
"""

import math
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array
from ridgeid.hessian.packing import packed_size, unpacked_size
from ridgeid.hessian.sheet import Sheet
from ridgeid.hessian.span import Evidence, Spectrum, measure_spectrum
from ridgeid.hessian.stencil import Simplex, slice_pairs
from ridgeid.job import Job, NotIdentifiableError
from ridgeid.network import Network
from ridgeid.probe import TYPICAL_NORM, Survey
from ridgeid.refinement.samples import BEND_WIDTH, aim
from ridgeid.result import Choices

LEAST_CENTRES = 32  # the curve fits need points, however many outputs there are
LEAST_SLICE = 8
SPARE_HESSIANS = 8
CENTRES_PER_BEND = 4
MAX_ROUNDS = 200
MAX_BLIND_NEURONS = 5000  # past this the Hessians take gigabytes, so the width must be given
ONE_SIDED_MOVE = 150.0  # times the cube root of the noise
CENTRAL_MOVE = 2.0  # times its fourth root
LEAST_NOISE = 1e-16
MAX_MOVE = 0.25
MAX_REACH = 0.5  # of the way from the middle of the bounds to their edge
ONE_SIDED_TRUNCATION = 1.0
CENTRAL_TRUNCATION = 2.0


class SpanFullError(NotIdentifiableError):
    """The Hessians span more dimensions than neurons could be told apart in."""


@dataclass(frozen=True)
class Plan:
    """How much to take for each neuron."""

    hessians_per_neuron: float
    entries_per_neuron: float

    def dimensions(self, neurons: int, most: int) -> int:
        return min(max(unpacked_size(math.ceil(self.entries_per_neuron * neurons)), LEAST_SLICE), most)

    def hessians(self, neurons: int) -> int:
        return math.ceil(self.hessians_per_neuron * neurons) + SPARE_HESSIANS


EXACT_PLAN = Plan(hessians_per_neuron=1.1, entries_per_neuron=2.0)
NOISY_PLAN = Plan(hessians_per_neuron=1.6, entries_per_neuron=2.5)


def capacity(dimensions: int) -> int:
    """The most neurons whose directions a span in so many dimensions can single out."""
    return max(packed_size(dimensions) - dimensions, 1)


class Collection:
    def __init__(self, job: Job, survey: Survey, move: float | None = None) -> None:
        """``move`` is how far a step takes a typical pre-activation; by default, what suits the noise."""
        self._job, self._survey = job, survey
        inputs, noise = survey.region.dimensions, max(survey.relative_noise, LEAST_NOISE)
        self.is_noisy = not survey.is_exact
        central = self.is_noisy or move is not None
        move = move or min(CENTRAL_MOVE * noise ** (1 / 4) if central else ONE_SIDED_MOVE * noise ** (1 / 3), MAX_MOVE)
        unit = Simplex.draw(job.rng(), inputs, step=1.0)
        step = min(move * math.sqrt(inputs) / TYPICAL_NORM, MAX_REACH * survey.region.limits.min() / unit.reach)
        self.simplex = Simplex(unit.order, unit.signs, float(f"{step:.2g}"))
        self.plan = NOISY_PLAN if central else EXACT_PLAN
        self.dimensions = 1
        self.sheet = Sheet(survey, self.simplex, slice_pairs(self.dimensions), central)

    @property
    def central(self) -> bool:
        return self.sheet.stencils.central

    @property
    def move(self) -> float:
        return self.simplex.step * TYPICAL_NORM / math.sqrt(self._survey.region.dimensions)

    def evidence(self, student: Network | None) -> Evidence:
        truncation = CENTRAL_TRUNCATION * self.move**2 if self.central else ONE_SIDED_TRUNCATION * self.move
        return Evidence(self.sheet.stencils, self.dimensions, self._survey.oracle.link, truncation, student)

    def gather(self, student: Network | None, spectrum: Spectrum | None = None) -> bool:
        """Add Hessians until there are enough for the rank that they show. Returns whether any were added."""
        job, grown = self._job, False
        neurons = min(
            student.neurons if student else job.options.neurons or 0, capacity(self._survey.region.dimensions)
        )
        rows_per_centre = max(job.gate.outputs - (self._survey.oracle.link == "softmax"), 1.0)
        for _ in range(MAX_ROUNDS):
            if spectrum is not None:
                job.singular_values, neurons = spectrum.singular_values, spectrum.rank
                job.least_neurons = neurons
                rows_per_centre = max(spectrum.rows / len(self.sheet), 1 / SPARE_HESSIANS)
            if neurons > max(MAX_BLIND_NEURONS, 2 * (job.options.neurons or 0)):
                raise SpanFullError(
                    f"the Hessians show more than {neurons:,} neurons and their span is still growing, so the black "
                    "box is either deeper than one hidden layer or very wide; if it is that wide, give neurons"
                )
            dimensions = self.plan.dimensions(neurons, self._survey.region.dimensions)
            if not self._grow(max(math.ceil(self.plan.hessians(neurons) / rows_per_centre), LEAST_CENTRES), dimensions):
                job.stopped = f"the span stopped growing at {neurons:,} dimensions"
                return grown
            grown, spectrum = True, job.dispatch(measure_spectrum, self.evidence(student))
        job.stopped = f"the span was still growing after {MAX_ROUNDS} rounds"
        return grown

    def add_centres(self, centres: Array) -> None:
        self._job.expect(self.sheet.cost(len(self.sheet) + len(centres), self.sheet.stencils.pairs.shape[1]))
        self.sheet.add_centres(self._survey.region.clip(centres, margin=self.simplex.reach))

    def cover(self, network: Network) -> bool:
        """Add centres near the hyperplanes of steep and far-off neurons. Returns whether any were needed."""
        rng, region = self._job.rng(), self._survey.region
        added: list[Array] = []

        def distances(centres: Array) -> Array:
            return np.abs(centres @ network.weights.T + network.biases)

        nearest = np.sort(distances(self.sheet.stencils.centres), axis=0)[:CENTRES_PER_BEND]
        needy = np.repeat(np.flatnonzero(nearest[-1] > BEND_WIDTH), CENTRES_PER_BEND)
        candidates = self._job.gate.settle(aim(region, rng, region.explore(rng, len(needy)), network, needy))
        for neuron, centre, distance in zip(needy, candidates, distances(candidates), strict=True):
            if nearest[-1, neuron] > max(BEND_WIDTH, distance[neuron] + 1) and len(added) < len(self.sheet):
                nearest = np.sort(np.vstack([nearest, distance]), axis=0)[:-1]
                added.append(centre)
        self.add_centres(np.reshape(added, (-1, region.dimensions)))
        return bool(added)

    def mirror(self) -> None:
        self.sheet.mirror()
        self._report()

    def _grow(self, centres: int, dimensions: int) -> bool:
        if centres <= len(self.sheet) and dimensions <= self.dimensions:
            return False
        job, centres, dimensions = self._job, max(centres, len(self.sheet)), max(dimensions, self.dimensions)
        pairs = slice_pairs(dimensions)
        job.expect(self.sheet.cost(centres, pairs.shape[1]))
        self.sheet.extend_pairs(pairs)
        self.dimensions = dimensions
        self._report()
        self.add_centres(self._survey.clear_points(job.rng(), centres - len(self.sheet)))
        return True

    def _report(self) -> None:
        self._job.choices = Choices(
            outputs=self._job.gate.outputs,
            noise=self._survey.relative_noise,
            radius=float(np.median(self._survey.region.scale)),
            step=self.simplex.step,
            stencil="central" if self.central else "one-sided",
            slice_dimensions=self.dimensions,
        )

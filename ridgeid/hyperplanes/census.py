"""The neurons that have been read and confirmed: as hyperplanes for the walks, and as a student for the verdict."""

import math
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ridgeid.backend import Array
from ridgeid.hyperplanes.bends import with_steepness
from ridgeid.hyperplanes.confirmation import confirm
from ridgeid.hyperplanes.kinks import Kinks
from ridgeid.hyperplanes.planes import Planes
from ridgeid.hyperplanes.steps import Steps
from ridgeid.hyperplanes.terrain import Terrain
from ridgeid.hyperplanes.walk import Legs
from ridgeid.job import Job, NotIdentifiableError, log
from ridgeid.network import Network
from ridgeid.probe import TYPICAL_NORM
from ridgeid.student import Student

MOST_SAMPLES_PER_NEURON = 500  # some 15 are needed, but the width is only roughly known
MOST_SAMPLES = 2**21
NEGLIGIBLE = 0.02  # of the tolerance
CHECKING_QUERIES = 12
FIRST_LOT_QUERIES = 2048
LOT_GROWTH = 3
LEAST_READINGS = 40
LEAST_CONFIRMED = 0.15
MOST_UNREAD = 0.1  # of the known neurons
FEW_UNREAD = 2


class UnreadableError(NotIdentifiableError):
    def __init__(self, symptom: str) -> None:
        super().__init__(
            f"{symptom}, so the black box is too noisy for its width, is deeper than one hidden layer, or has an "
            "activation that ridgeid lacks; ask it for more digits if you can"
        )


class Family(Protocol):
    """Steps or kinks."""

    def search(self, legs: Legs, known: Planes, intervals: int, most_samples: int) -> Any:
        """The crossings on these legs that are not known, with their count as ``unexplained``."""

    def readable(self, crossings: Any, negligible: float) -> Array: ...

    def read(self, rng: np.random.Generator, crossings: Any, chosen: Array) -> Planes: ...

    def locate(self, planes: Planes, points: Array, windows: Array) -> tuple[Array, Array]: ...


class Census:
    def __init__(self, job: Job, terrain: Terrain) -> None:
        self._job, self._terrain, self._activation = job, terrain, terrain.activation
        self._family: Family = (Steps if terrain.activation == "tanh" else Kinks)(terrain.view)
        self._known = Planes.none(terrain.view.dimensions, job.gate.outputs)
        self.student = Student.empty(terrain.view.dimensions, job.gate.outputs)
        self.readings = 0

    def __len__(self) -> int:
        return len(self._known)

    def search(self, legs: Legs, intervals: int) -> Any:
        most_samples = int(min(MOST_SAMPLES_PER_NEURON * self._terrain.rough_width, MOST_SAMPLES))
        crossings = self._family.search(legs, self._known, intervals, most_samples)
        self._job.least_neurons = max(self._job.least_neurons, crossings.unexplained // len(legs), len(self))
        return crossings

    def read(self, crossings: Any, choosy: bool) -> int:
        """Returns how many neurons are new. Growing lots let a small budget buy some, and a larger one go on."""
        job, before, cost = self._job, len(self), self._terrain.view.dimensions + CHECKING_QUERIES
        if not crossings.unexplained:
            return 0
        chosen = self._family.readable(crossings, NEGLIGIBLE * job.options.effective_tolerance if choosy else 1.0)
        start, count = 0, math.ceil(FIRST_LOT_QUERIES / cost)
        while len(lot := chosen[start : start + count]):
            job.expect(len(lot) * cost)
            self._add(self._confirmed(crossings, lot, width=before + crossings.unexplained))
            start, count = start + count, count * LOT_GROWTH
        return len(self) - before

    def is_too_many(self, unread: float) -> bool:
        """Refinement can grow a few neurons that no walk reads."""
        return unread > max(MOST_UNREAD * len(self), FEW_UNREAD)

    def _confirmed(self, crossings: Any, chosen: Array, width: int) -> Planes:
        job, view = self._job, self._terrain.view
        planes = self._family.read(job.rng(), crossings, chosen)
        planes = replace(planes, normals=job.gate.settle(planes.normals), anchors=job.gate.settle(planes.anchors))
        planes, windows = confirm(view, self._family.locate, job.rng(), planes, width, self._terrain.far)
        log.debug("%d read, %d confirmed, worst error %.1e", len(chosen), len(planes), planes.errors.max(initial=0))
        if len(planes) and self._activation not in ("tanh", "relu"):
            planes, self._activation = with_steepness(view, planes, windows, self._activation)
        self.readings, confirmed = self.readings + len(chosen), len(self) + len(planes)
        futile = self.readings >= LEAST_READINGS and confirmed < LEAST_CONFIRMED * self.readings
        if futile and self.is_too_many(len(chosen) - len(planes)):
            raise UnreadableError(f"only {confirmed:,} of {self.readings:,} crossings continue as hyperplanes")
        return planes.not_among(self._known, self._terrain.radii, view.margin)

    def _add(self, planes: Planes) -> None:
        if not len(planes):
            return
        assert self._activation is not None
        rows, errors = planes.rows(self._terrain.radii)
        is_relu, old = self._activation == "relu", self.student.network
        steepness = TYPICAL_NORM / np.linalg.norm(rows[:, :-1], axis=1) if is_relu else planes.steepness
        jumps = (planes.jumps * self._terrain.view.noise.typical).T
        network = Network(
            np.vstack([old.weights, rows[:, :-1] * steepness[:, None]]),
            np.append(old.biases, rows[:, -1] * steepness),
            np.hstack([old.amplitudes, jumps if self._activation == "tanh" else jumps / steepness]),
            activation=self._activation,
        )
        self._known += planes
        self.student = Student(network, np.append(self.student.errors, np.hypot(errors, planes.steepness_errors)))
        self._job.best, self._job.neurons_found = self.student, network.neurons

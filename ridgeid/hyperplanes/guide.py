"""Where to walk next, when a half circle does not cross every hyperplane: to wherever the student is most wrong.

In a box, some neurons act only near a few corners. Trained neurons resemble one another, so the corners that the
known ones point to are tried as well as random ones.
"""

import numpy as np

from ridgeid.backend import Array
from ridgeid.job import Job
from ridgeid.network import Network
from ridgeid.probe import Survey
from ridgeid.refinement.refiner import Refiner
from ridgeid.verdict import RADII

MOST_CORNERS = 2**13
MOST_ENTRIES = 2**22
POINTED_SHARE = 1 / 4
ROAMING_POINTS = 1024
SHORTLIST = 256
SHORTLISTED_LOSS = 1e-2  # of the worst
DISTINCT_COSINE = 0.5
TRIES = 3


class Guide:
    def __init__(self, job: Job, survey: Survey, refiner: Refiner, student: Network) -> None:
        self._refiner, rng, region = refiner, job.rng(), survey.region
        points = [region.explore(rng, ROAMING_POINTS, rng.choice(RADII[2:], (ROAMING_POINTS, 1)))]
        if region.bounded:
            count = min(MOST_CORNERS, MOST_ENTRIES // region.dimensions, 2**region.dimensions)
            points.append(region.corners(rng, count))
            if count < 2**region.dimensions and student.neurons:
                pairs = rng.integers(student.neurons, size=(2, int(POINTED_SHARE * count)))
                mixes = (student.weights[pairs] * rng.standard_normal((*pairs.shape, 1))).sum(axis=0)
                points.append(np.sign(mixes) * region.limits)
        refiner.add_if_affordable(np.concatenate(points), student)
        self._visits = np.zeros(0)

    def destinations(self, student: Network, count: int) -> Array:
        """Up to so many working points, far from one another, at which the student is out of tolerance."""
        losses, points = self._refiner.excess_losses(student), self._refiner.samples.points
        self._visits = np.pad(self._visits, (0, len(losses) - len(self._visits)))
        losses = np.where(self._visits < TRIES, losses, 0)
        ranked = np.argsort(-losses)[:SHORTLIST]
        ranked = ranked[losses[ranked] > SHORTLISTED_LOSS * losses.max()]
        units = points[ranked] / (np.linalg.norm(points[ranked], axis=1, keepdims=True) + np.finfo(float).tiny)
        chosen: list[int] = []
        for place, unit in enumerate(units):
            if len(chosen) < count and (units[chosen] @ unit < DISTINCT_COSINE).all():
                chosen.append(place)
        self._visits[ranked[chosen]] += 1
        return points[ranked[chosen]]

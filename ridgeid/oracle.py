"""The black box as the stages see it: working coordinates in, scores out."""

from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array
from ridgeid.gate import Gate
from ridgeid.links import LinkName, invert_link
from ridgeid.region import Region


@dataclass(frozen=True)
class Oracle:
    gate: Gate
    region: Region
    link: LinkName

    def outputs(self, points: Array) -> Array:
        """(..., K) outputs at (..., D) working points."""
        if not points.size:
            return np.zeros((*points.shape[:-1], self.gate.outputs))
        outputs = self.gate.ask(self.region.inputs(points.reshape(-1, points.shape[-1])))
        return outputs.reshape(*points.shape[:-1], -1)

    def scores(self, points: Array) -> Array:
        return invert_link(self.link, self.outputs(points))

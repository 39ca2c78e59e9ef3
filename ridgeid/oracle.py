"""The black box as the stages see it: working coordinates in, scores out."""

from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.gate import Gate, batch_rows
from ridgeid.links import LinkName, invert_link
from ridgeid.region import Region


@dataclass(frozen=True)
class Nudges:
    """A batch of queries: each centre, moved along each of some axes in turn."""

    centres: Array
    axes: Array
    lengths: Array
    """(centres, axes)"""

    def __len__(self) -> int:
        return int(self.lengths.size)

    def points(self, xp: Backend) -> Array:
        points = xp.repeat(xp.asarray(self.centres), len(self.axes), axis=0)
        points[xp.arange(len(self)), xp.tile(xp.asarray(self.axes), len(self.centres))] += xp.asarray(
            self.lengths
        ).ravel()
        return points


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

    def along_axes(self, sites: Array, axes: Array, steps: Array) -> Array:
        """(sites, axes, K) scores, (sites, axes) steps away from each site along each axis."""
        region, rows = self.region, batch_rows(len(self.region.centre))
        centres, lengths, count = region.inputs(sites), steps * region.scale[axes], max(rows // len(axes), 1)
        batches = [
            Nudges(centres[i : i + count], region.free[axes[j : j + rows]], lengths[i : i + count, j : j + rows])
            for i in range(0, len(sites), count)
            for j in range(0, len(axes), rows)
        ]
        return invert_link(self.link, self.gate.ask_batches(batches)).reshape(len(sites), len(axes), -1)

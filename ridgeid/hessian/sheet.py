"""Stencils that grow by centres, by pairs of vertices and by their mirror image, and never repeat a query."""

from dataclasses import replace

import numpy as np

from ridgeid.backend import Array
from ridgeid.hessian.stencil import Simplex, Stencils, query_stencils
from ridgeid.probe import Survey


class Sheet:
    def __init__(self, survey: Survey, simplex: Simplex, pairs: Array, central: bool) -> None:
        self._survey = survey
        outputs = survey.oracle.gate.outputs
        centres, scores = np.zeros((0, survey.region.dimensions)), np.zeros((0, outputs, pairs.shape[1]))
        self.stencils = Stencils(simplex, centres, pairs, central, scores, np.zeros((0, outputs)))

    def __len__(self) -> int:
        return len(self.stencils.centres)

    def cost(self, centres: int, pairs: int) -> int:
        """The queries that it takes to grow to this size."""
        return (centres * pairs - len(self) * int(self.stencils.pairs.shape[1])) * len(self._sides)

    def add_centres(self, centres: Array) -> None:
        old = self.stencils
        if len(centres):
            scores = np.concatenate([old.scores, self._ask(centres, old.pairs, self._sides)])
            self._update(replace(old, centres=np.concatenate([old.centres, centres]), scores=scores))

    def extend_pairs(self, pairs: Array) -> None:
        """Grow to these pairs, which start with the present ones."""
        old = self.stencils
        new = pairs[:, old.pairs.shape[1] :]
        scores = np.concatenate([old.scores, self._ask(old.centres, new, self._sides)], axis=2)
        self._update(replace(old, pairs=pairs, scores=scores))

    def mirror(self) -> None:
        """Turn one-sided differences into central ones."""
        old = self.stencils
        self._update(replace(old, central=True, scores=(old.scores + self._ask(old.centres, old.pairs, [-1])) / 2))

    @property
    def _sides(self) -> list[int]:
        return [1, -1] if self.stencils.central else [1]

    def _ask(self, centres: Array, pairs: Array, sides: list[int]) -> Array:
        if not len(centres) or not pairs.size:
            return np.zeros((len(centres), self.stencils.scores.shape[1], pairs.shape[1]))
        parts = [query_stencils(self._survey.oracle, self.stencils.simplex, centres, pairs, side) for side in sides]
        return parts[0] if len(parts) == 1 else (parts[0] + parts[1]) / 2

    def _update(self, stencils: Stencils) -> None:
        noise, extremes = self._survey.noise, (stencils.scores.min(axis=2), stencils.scores.max(axis=2))
        weights = np.minimum(*map(noise.weights, extremes)) * np.sqrt(1 + stencils.central)
        self.stencils = replace(stencils, weights=weights)

"""From directions on a slice to whole weights.

With the Hessians' coefficients c_k(x) known from the slice, the cross term between a direction p of the slice and a
new vertex v is Σ_k c_k(x) ⟨u_k, p⟩ ⟨u_k, v⟩. That is linear in the m unknowns ⟨u_k, v⟩, with the same matrix for every
v, so a little over m queries for each further input complete the weights.
"""

import math
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import NUMPY, Array, Backend
from ridgeid.hessian.packing import Packing
from ridgeid.hessian.sheet import Sheet
from ridgeid.hessian.span import Evidence, Hessians
from ridgeid.hessian.stencil import Stencils, contrasts
from ridgeid.job import Job
from ridgeid.links import LinkName, weigh
from ridgeid.probe import Survey

ANCHORS = 12  # vertices of the slice that each new one is paired with
EQUATIONS_PER_NEURON = 1.5
LEAST_CENTRES = 3
SEEN_ENOUGH = 0.1  # of the most that any one centre tells about a neuron
OUTLIER = 2.0  # times the median squared residual
RIDGE = 1e-14


@dataclass(frozen=True)
class Expansion:
    """The Hessians in terms of the atoms."""

    directions: Array
    """(m, d), on the slice."""
    coefficients: Array
    """(n, K, m)."""
    weights: Array
    """(n, K)."""


def expand(xp: Backend, hessians: Hessians, link: LinkName, directions: Array) -> Expansion:
    """A Hessian that the atoms cannot explain holds a neuron not yet found, and loses weight accordingly."""
    units, packed, weights = map(xp.asarray, (directions, hessians.packed, hessians.weights))
    atoms, rows = Packing.of(xp, units.shape[1]).atoms(units), packed.reshape(-1, packed.shape[2])
    coefficients = xp.linalg.solve((units @ units.T) ** 2 + RIDGE * xp.eye(len(units)), atoms @ rows.T).T
    misses = weigh(xp, link, packed - (coefficients @ atoms).reshape(packed.shape), weights)
    squares = (misses**2).sum(axis=2).mean(axis=1, keepdims=True)
    weights = weights / xp.sqrt(xp.maximum(squares / (OUTLIER * xp.median(squares) + xp.finfo(float).tiny), 1))
    return Expansion(directions, xp.to_host(coefficients).reshape(*weights.shape, -1), xp.to_host(weights))


class Lift:
    def __init__(self, job: Job, survey: Survey) -> None:
        self._job, self._survey = job, survey
        self._sheet: Sheet | None = None
        self._chosen: list[int] = []

    def __call__(self, evidence: Evidence, expansion: Expansion) -> tuple[Array, Array]:
        """(m, D) weights whose parts on the slice are the unit directions, and the relative errors of the rest."""
        simplex, dimensions = evidence.stencils.simplex, evidence.dimensions
        on_slice = expansion.directions @ contrasts(dimensions)
        if dimensions == self._survey.region.dimensions:
            return simplex.weights(on_slice), np.zeros(len(on_slice))
        cross = self._cross_stencils(evidence, expansion)
        chosen = Expansion(expansion.directions, expansion.coefficients[self._chosen], expansion.weights[self._chosen])
        inner = Evidence(
            evidence.stencils.at(self._chosen), dimensions, evidence.link, evidence.truncation, evidence.student
        )
        off_slice, errors = self._job.dispatch(_solve, inner, cross, chosen)
        weights = simplex.weights(np.hstack([on_slice, off_slice]))
        return weights, errors / np.linalg.norm(weights, axis=1)

    def _cross_stencils(self, evidence: Evidence, expansion: Expansion) -> Stencils:
        stencils, inputs = evidence.stencils, self._survey.region.dimensions
        if self._sheet is None:
            anchors = min(ANCHORS, evidence.dimensions + 1)
            pairs = np.array(np.meshgrid(np.arange(anchors), np.arange(evidence.dimensions + 1, inputs + 1)))
            self._sheet = Sheet(self._survey, stencils.simplex, pairs.reshape(2, -1), stencils.central)
        sheet = self._sheet
        if stencils.central and not sheet.stencils.central:
            sheet.mirror()
        added = _choose_centres(expansion, evidence.link, self._chosen, equations=int(sheet.stencils.pairs[0].max()))
        self._job.expect(sheet.cost(len(sheet) + len(added), sheet.stencils.pairs.shape[1]))
        sheet.add_centres(stencils.centres[added])
        self._chosen += added
        return sheet.stencils


def _choose_centres(expansion: Expansion, link: LinkName, chosen: list[int], equations: int) -> list[int]:
    """More centres, picked greedily for the least summed variance, until every neuron bends at some of them."""
    information = (weigh(NUMPY, link, expansion.coefficients, expansion.weights) ** 2).sum(axis=1)
    enough = SEEN_ENOUGH * information.max(axis=0) + np.finfo(float).eps
    wanted = max(math.ceil(EQUATIONS_PER_NEURON * information.shape[1] / equations), LEAST_CENTRES)
    picked, seen = list(chosen), information[chosen].sum(axis=0)
    while len(picked) < len(information) and (len(picked) < wanted or (seen < enough - np.finfo(float).eps).any()):
        variances = (1 / (seen + information + enough / 2)) @ (seen < enough if len(picked) >= wanted else enough > 0)
        variances[picked] = np.inf
        picked.append(int(variances.argmin()))
        seen = seen + information[picked[-1]]
    return picked[len(chosen) :]


def _solve(xp: Backend, inner: Evidence, cross: Stencils, expansion: Expansion) -> tuple[Array, Array]:
    """Each neuron's products with the vertices past the slice, and the norm of their error."""
    anchors, dimensions, shape = int(cross.pairs[0].max()) + 1, inner.dimensions, expansion.weights.shape
    positions = Packing.of(xp, dimensions + 1).positions[:anchors]
    at_middle = inner.stencils.corrected(xp, inner.student).take(positions, axis=2).mean(axis=3)
    outer = cross.corrected(xp, inner.student).reshape(*shape, -1, anchors)
    outer = outer[:, :, dimensions - len(cross.simplex.signs) :]  # the slice may have grown since
    terms = ((outer - at_middle[:, :, None]) @ xp.asarray(contrasts(anchors - 1).T)).transpose(0, 1, 3, 2)
    design = xp.asarray(expansion.coefficients)[:, :, None] * xp.asarray(expansion.directions[:, : anchors - 1].T)
    weights = xp.asarray(expansion.weights * (cross.weights > 0))
    design, terms = (weigh(xp, inner.link, part, weights).reshape(-1, part.shape[3]) for part in (design, terms))
    sizes = xp.linalg.norm(design, axis=0) + xp.finfo(float).tiny
    design = design / sizes
    inverse = xp.linalg.inv(design.T @ design + RIDGE * xp.eye(len(sizes)))
    solution = inverse @ (design.T @ terms)
    solution += inverse @ (design.T @ (terms - design @ solution))  # wins back what the normal equations lose
    variance = ((terms - design @ solution) ** 2).sum() / max(len(design) - len(sizes), 1)
    return xp.to_host(solution / sizes[:, None]), xp.to_host(xp.sqrt(variance * xp.abs(xp.diag(inverse))) / sizes)

"""The link between a network's scores and the outputs that it shows. The solver works on scores."""

from typing import Literal

import numpy as np
from scipy import special

from ridgeid.backend import Array, Backend

LinkName = Literal["identity", "sigmoid", "softmax"]

LEAST_PROBABILITY = 1e-100  # its reciprocal can be squared and scaled
LARGEST_EXPONENT = 700.0
PROBABILITY_SLACK = 0.02  # for rounding and noise


def apply_link(xp: Backend, link: LinkName, scores: Array) -> Array:
    """(n, K) scores to (n, K) outputs."""
    if link == "sigmoid":
        return 1 / (1 + xp.exp(xp.minimum(-scores, LARGEST_EXPONENT)))  # tiny probabilities keep all their digits
    if link == "softmax":
        odds = xp.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
    return scores


def invert_link(link: LinkName, outputs: Array) -> Array:
    """Outputs to scores. Softmax hides a constant per row; its scores come back as log-probabilities."""
    if link == "identity":
        return outputs
    probabilities = np.clip(outputs, LEAST_PROBABILITY, np.nextafter(1, 0))
    return special.logit(probabilities) if link == "sigmoid" else np.log(probabilities)


def magnifications(link: LinkName, scores: Array) -> tuple[Array, Array]:
    """How an output's error grows in its score: by 1/p near 0, and for a sigmoid by 1/(1 − p) near 1."""
    none, most = np.zeros_like(scores), -np.log(LEAST_PROBABILITY)
    if link == "identity":
        return none, none
    below = np.exp(np.minimum(-scores, most))
    return (1 + below, 1 + np.exp(np.minimum(scores, most))) if link == "sigmoid" else (below, none)


def fitting_links(outputs: Array) -> list[LinkName]:
    """The links that could have produced these (n, K) outputs, the most particular one last."""
    if np.abs(outputs - 1 / 2).max() > 1 / 2 + PROBABILITY_SLACK:
        return ["identity"]
    sums_to_one = outputs.shape[1] > 1 and np.abs(outputs.sum(axis=1) - 1).mean() < PROBABILITY_SLACK
    return ["identity", "sigmoid", "softmax"] if sums_to_one else ["identity", "sigmoid"]


def weigh(xp: Backend, link: LinkName, values: Array, weights: Array) -> Array:
    """Scale (n, K, ...) score-like values by (n, K) weights, dropping what softmax hides: their weighted mean."""
    weights = weights.reshape(weights.shape + (1,) * (values.ndim - 2))
    if link == "softmax":
        shares = weights**2 / xp.maximum((weights**2).sum(axis=1, keepdims=True), xp.finfo(weights.dtype).tiny)
        values = values - (values * shares).sum(axis=1, keepdims=True)
    return values * weights

"""The link between a network's scores and the outputs that it shows."""

from typing import Literal

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Array, Backend

LinkName = Literal["identity", "sigmoid", "softmax"]


def apply_link(xp: Backend, link: LinkName, scores: Array) -> Array:
    """(n, K) scores to (n, K) outputs."""
    if link == "sigmoid":
        return ACTIVATIONS["sigmoid"](xp, scores)
    if link == "softmax":
        odds = xp.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
    return scores

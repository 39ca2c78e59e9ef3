"""The check of each reading on fresh points, since one wrong neuron would spoil all later walks.

A true neuron's hyperplane is found again, with the same jump, far from where it was read. Two neurons that were read
as one have parted there, and a unit of a deeper layer has turned or changed in size.

The error of a normal, times the radius, would be the error of the bias. So the hyperplane is found a third time, at the
opposite point, and passes halfway between the two. Far from the origin there is no bias without that.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ridgeid.backend import Array
from ridgeid.hyperplanes.planes import MAX_ERROR, Planes, dot
from ridgeid.hyperplanes.view import View

Locate = Callable[[Planes, Array, Array], tuple[Array, Array]]

WINDOW_FACTORS = (1.0, 4.0, 1 / 3, 1.0, 16.0, 2.0, 128.0)  # a window may hold a second neuron, or be too narrow for one
CROWDING = 0.04  # the chance that a window holds a second neuron
LONGEST_MOVE = 0.5
MOVE_PER_WINDOW = 6.0
WINDOW_PER_DRIFT = 3.0
WALL_SHARE = 1 / 6


def confirm(
    view: View, locate: Locate, rng: np.random.Generator, planes: Planes, width: int, far: bool
) -> tuple[Planes, Array]:
    """The planes that hold, anchored where they were found again, and the window that held each one alone."""
    planes = planes[planes.errors < MAX_ERROR]
    confirmed, windows_used = planes[:0], np.zeros(0)
    for factor in WINDOW_FACTORS:
        if not len(planes):
            break
        moves, windows = _scales(view, planes, width, factor)
        tangents = rng.uniform(-1, 1, planes.normals.shape) * np.sqrt(3)
        tangents -= planes.normals * dot(tangents, planes.normals)[:, None]
        points = planes.anchors + moves[:, None] * tangents
        own_windows = np.minimum(windows, moves / MOVE_PER_WINDOW)
        distances, noise = locate(planes, points, own_windows)
        errors = np.abs(distances) / moves
        holds = (errors <= view.margin * np.hypot(planes.errors, noise / moves)) & (errors < MAX_ERROR)
        anchors = points + np.nan_to_num(distances)[:, None] * planes.normals
        offsets = dot(planes.normals, anchors)
        errors = np.maximum(planes.errors, errors)
        offset_errors = errors + noise
        if holds.any() and not view.oracle.region.bounded:
            feet = offsets[holds] * (not far)
            opposites = 2 * feet[:, None] * planes.normals[holds] - anchors[holds]
            distances, noise = locate(planes[holds], opposites, windows[holds])
            found = np.zeros_like(holds)
            found[holds] = seen = ~np.isnan(distances)
            offsets[found], offset_errors[found] = (feet + distances / 2)[seen], noise[seen]
            holds = found if far else holds
        moved = replace(planes, anchors=anchors, offsets=offsets, errors=errors, offset_errors=offset_errors)
        confirmed, windows_used = confirmed + moved[holds], np.append(windows_used, own_windows[holds])
        planes = planes[~holds]
    return confirmed, windows_used


def _scales(view: View, planes: Planes, width: int, factor: float) -> tuple[Array, Array]:
    """How far to move within each hyperplane, and how far to either side of it to look."""
    moves = np.minimum(LONGEST_MOVE, WALL_SHARE * view.room(planes.anchors))
    windows = np.minimum(CROWDING * np.sqrt(view.dimensions) / width, moves * np.sqrt(planes.errors))
    windows = factor * np.maximum(windows, view.bend_width)
    return np.minimum(moves, windows / (WINDOW_PER_DRIFT * planes.errors)), windows

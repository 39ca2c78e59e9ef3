"""What there is to walk over: whether the black box has sharp kinks, and how it looks from far away."""

from dataclasses import dataclass, replace

import numpy as np

from ridgeid.activations import ACTIVATIONS, ActivationName
from ridgeid.backend import Array
from ridgeid.errors import BlackBoxError
from ridgeid.hyperplanes.view import UNREADABLE_NOISE, View, size
from ridgeid.job import Job, NotIdentifiableError
from ridgeid.noise import fit_noise, measure_lines
from ridgeid.probe import CHORDS, LINKED_NOISE_LINES, NOISE_LINES, TYPICAL_NORM, Survey
from ridgeid.probe import survey as survey_of

SHORT_CHORDS = 9
SHORT_CHORD = 1e-5
ZOOMED_CHORDS = 3
ZOOM = 8
ZOOMS = 5
SHARP_RATIO = 24.0  # a zoom shrinks a kink's second difference by 4 to 16, and a smooth function's by 64
VISIBLE_KINK = 250.0  # times the noise, before a zoom
SINGLE_NOISE = 1e-6  # more than this is added to the answers, and a walk far out leaves it behind
RELU_RADII = (64.0, 8.0)  # for exact answers, and for noisy ones, whose biases suffer from the distance
TRIED_RADII = 14
FARTHEST_KINK = 2.0**13  # in the probe's radii, or in the inputs' own units if that is further
GROWN = 0.8
SCOUTING_RADIUS = 2e6
RADIUS_PER_NEURON = 2000.0  # a larger radius keeps the neurons apart, but adds to the rounding of their pre-activations
LEAST_NEURONS = 16
RADIUS_EXPONENT = -0.55  # of the rounding: the largest radius that leaves a few digits
CHORD_LENGTHS = np.geomspace(1e-6, 1, 48)
CROSSING_CHORDS = 0.85  # a quantile: half of the chords miss a lone hyperplane
LEAST_STRAIGHT = 6
TELLING_BEND = 2  # the third shortest chord that is bent: the shortest may be so by luck, and long ones straight
CROSSINGS_PER_LENGTH = 1.4  # the width, times that chord's length


@dataclass(frozen=True)
class Terrain:
    view: View
    working_scale: Array
    activation: ActivationName | None
    """None for smooth kinks that are yet to be named."""
    far: bool
    rough_width: float

    @property
    def radii(self) -> Array:
        """The length of the view's unit along each axis, in working coordinates."""
        return self.view.oracle.region.scale / self.working_scale


def has_sharp_kinks(survey: Survey) -> bool:
    """Zoom in on the sharpest bends of a few chords, and see how fast their second differences vanish."""
    view = _view(survey)
    if survey.is_exact and _is_curved(view, survey.points[-CHORDS:]):
        return False
    ends, scores = survey.points.reshape(3, CHORDS, -1)[:2], survey.scores.reshape(3, CHORDS, -1)
    bends = size((scores[0] + scores[1] - 2 * scores[2]) / survey.noise.level(scores).max(axis=0))
    ends = ends[:, np.argsort(-bends)[:ZOOMED_CHORDS]]
    chords, sharp, before = np.arange(ZOOMED_CHORDS), np.zeros(ZOOMED_CHORDS, bool), np.zeros(ZOOMED_CHORDS)
    for _ in range(ZOOMS):
        points = np.linspace(ends[0], ends[1], 2 * ZOOM + 1)
        values, noise = view.at(points)
        bends = size(np.diff(values, 2, axis=0)) / np.maximum(noise[:-2], noise[2:])
        place, bend = bends.argmax(axis=0), bends.max(axis=0)
        sharp = np.where(before > VISIBLE_KINK, bend > before / SHARP_RATIO, sharp)
        ends, before = np.stack([points[place, chords], points[place + 2, chords]]), bend
        if (bend <= VISIBLE_KINK).all():
            break
    return bool(sharp.mean() > 1 / 2)


def _is_curved(view: View, points: Array) -> bool:
    """Whether most very short chords bend. Such a black box is not piecewise linear, whatever corners it has."""
    middles, headings = points[:SHORT_CHORDS] / 2, SHORT_CHORD * points[-SHORT_CHORDS:]
    return bool(np.mean(_are_bent(view, middles, headings)) > 1 / 2)


def past_most_kinks(job: Job, first: Survey) -> Survey:
    """The survey at the radius past which no more kinks come in. The probe stops at the first, if that lies alone."""
    if first.region.bounded:
        return first
    rng, farthest = job.rng(), FARTHEST_KINK / min(first.region.scale.min(), 1)
    radii = np.geomspace(1, farthest, TRIED_RADII)
    ends = np.multiply.outer(radii, rng.standard_normal((2, CHORDS // 2, first.region.dimensions))).swapaxes(0, 1)
    scores = first.noise.readable(first.oracle.scores(np.stack([*ends, ends.mean(axis=0)])))
    bends = size(_bend(scores) / first.noise.typical).mean(axis=1) / radii
    radius = float(f"{radii[np.argmax(bends >= GROWN * bends.max())] / 2:.2g}")
    return survey_of(replace(first.oracle, region=first.region.rescaled(radius)), rng) if radius > 1 else first


def choose_terrain(job: Job, survey: Survey) -> Terrain:
    bounded, linked = survey.region.bounded, survey.oracle.link != "identity"
    if survey.is_relu and (bounded or linked or survey.relative_noise < SINGLE_NOISE):
        view = _view(survey, np.inf if bounded else 1.0 if linked else RELU_RADII[not survey.is_exact])
        view = _with_own_noise(view, job.rng())
        return Terrain(view, survey.region.scale, "relu", far=False, rough_width=_rough_width(view, job.rng()))
    if bounded:
        raise NotIdentifiableError(
            "smooth neurons look like hyperplanes only from far outside any bounds; leave the bounds out if the black "
            'box takes any input, or use method="hessian"'
        )
    try:
        return _far_terrain(job, survey, "relu" if survey.is_relu else job.options.activation)
    except BlackBoxError as error:
        advice = "The hyperplane route asks for very large inputs. Give bounds if the black box cannot take them"
        raise BlackBoxError(f"{error}. {advice}") from error


def _far_terrain(job: Job, survey: Survey, told: ActivationName | None) -> Terrain:
    rng, farthest = job.rng(), _view(survey).rounding ** RADIUS_EXPONENT
    radius = min(farthest, SCOUTING_RADIUS)
    view = _view(survey, radius)
    first, second = rng.standard_normal((2, CHORDS, view.dimensions))
    values, noise = view.at(np.stack([first, second, (first + second) / 2]))
    if np.mean(noise < UNREADABLE_NOISE) < 1 / 2:
        raise NotIdentifiableError(
            f"far from the origin the {view.oracle.link} link saturates, and hides the hyperplanes of smooth neurons; "
            "ask the black box for its scores before the link"
        )
    large = np.sqrt(radius) * size(survey.spread / survey.noise.typical)
    grows, kinked = (
        np.quantile(size(part), CROSSING_CHORDS) > large for part in (values[0] - values[1], _bend(values))
    )
    neurons = _rough_width(_with_own_noise(view, rng) if grows else view, rng)
    if told and kinked != (ACTIVATIONS[told].mirror_sum is None):
        raise NotIdentifiableError(
            f"far from the origin the black box has {'kinks' if kinked else 'no kinks'}, so its activation is not "
            f"{told}; leave the activation out to have it found"
        )
    radius = min(RADIUS_PER_NEURON * neurons, farthest)
    view = replace(_view(survey, radius), bend_width=-np.log(view.rounding * radius) / (TYPICAL_NORM * radius))
    view = _with_own_noise(view, rng) if grows else view
    if kinked:
        view = replace(view, bend_width=0.0) if told == "relu" else view
        return Terrain(view, survey.region.scale, told, far=True, rough_width=neurons)
    if grows:
        drift = view.gradients(rng, first[:1], np.array([view.bend_width * np.sqrt(view.dimensions)]))
        view = replace(view, drift=drift)
    return Terrain(view, survey.region.scale, "tanh", far=True, rough_width=neurons)


def _rough_width(view: View, rng: np.random.Generator) -> float:
    """From how long a chord can be and still cross no hyperplane."""
    middles, headings = rng.uniform(-1 / 2, 1 / 2, (2, len(CHORD_LENGTHS), view.dimensions))
    bent = np.flatnonzero(_are_bent(view, middles, CHORD_LENGTHS[:, None] * headings))
    telling = bent[TELLING_BEND] if len(bent) > TELLING_BEND else len(CHORD_LENGTHS) - 1
    if telling < LEAST_STRAIGHT:
        raise NotIdentifiableError(
            "the black box is curved where one hidden layer would be flat, so it is probably deeper"
        )
    return max(float(CROSSINGS_PER_LENGTH / CHORD_LENGTHS[telling]), LEAST_NEURONS)


def _view(survey: Survey, radius: float = 1.0) -> View:
    noise = survey.relative_noise
    oracle = replace(survey.oracle, region=survey.region.rescaled(float(f"{radius:.1g}")))
    rounding = np.clip(noise, np.finfo(float).eps, float(np.finfo(np.float32).eps))
    return View(oracle, survey.noise, survey.is_exact, rounding)


def _with_own_noise(view: View, rng: np.random.Generator) -> View:
    """Rounding errors grow with the values."""
    sites = view.oracle.region.explore(rng, NOISE_LINES if view.oracle.link == "identity" else LINKED_NOISE_LINES)
    return replace(view, noise=fit_noise(view.oracle.link, measure_lines(view.oracle, rng, sites)))


def _are_bent(view: View, middles: Array, half_chords: Array) -> Array:
    values, noise = view.at(middles + np.multiply.outer([-1, 1, 0], half_chords))
    return size(_bend(values)) > view.margin * noise.max(axis=0)


def _bend(values: Array) -> Array:
    return (values[0] + values[1]) / 2 - values[2]

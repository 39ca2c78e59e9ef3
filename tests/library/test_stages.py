"""Properties of the small kernels."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import NUMPY
from ridgeid.canonical import canonical, flipped
from ridgeid.hessian.coupons import whiten
from ridgeid.hessian.packing import Packing
from ridgeid.hessian.spm import polish
from ridgeid.hessian.stencil import Simplex, contrasts, hessians, slice_pairs
from ridgeid.student import Student
from tests.library.judge import general

quick = settings(max_examples=30, deadline=None, derandomize=True)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.mark.parametrize("order", range(5))
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_derivative_is_the_slope_of_the_one_before(name, order):
    z, step, activation = np.linspace(-6.01, 6.03, 50), 1e-5, ACTIVATIONS[name]
    slope = (activation(NUMPY, z + step, order) - activation(NUMPY, z - step, order)) / (2 * step)
    assert np.allclose(slope, activation(NUMPY, z, order + 1), atol=1e-6)


@given(rngs, st.integers(1, 12))
@quick
def test_the_stencil_is_exact_for_a_quadratic(rng, inputs):
    weight, simplex = rng.standard_normal((1, inputs)), Simplex.draw(rng, inputs, step=0.3)
    dimensions = rng.integers(1, inputs + 1)
    points = rng.standard_normal(inputs) + simplex.vertices(np.arange(inputs + 1))[slice_pairs(dimensions)].sum(axis=0)
    scores = (points @ weight[0]) ** 2 / 2 + points @ rng.standard_normal(inputs)
    on_slice = 0.3 * simplex.coordinates(weight)[:, : dimensions + 1] @ contrasts(dimensions).T
    assert np.allclose(
        hessians(NUMPY, scores[None, None], dimensions)[0], Packing.of(NUMPY, dimensions).atoms(on_slice)
    )


def span_of(directions):
    atoms = Packing.of(NUMPY, directions.shape[1]).atoms(directions)
    return np.split(np.linalg.qr(atoms.T, mode="complete")[0].T, [len(directions)])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@given(rngs)
@quick
def test_polishing_ends_at_the_planted_directions(rng):
    planted = unit(rng.standard_normal((20, 10)))
    found = polish(NUMPY, span_of(planted)[1], planted + 0.01 * rng.standard_normal(planted.shape))
    assert np.allclose(found.directions, planted, atol=1e-9)


def test_whitening_parts_crowded_directions():
    crowded = unit(np.random.default_rng(0).standard_normal((24, 12)) * np.geomspace(1, 0.02, 12))
    spread = unit(crowded @ whiten(NUMPY, *span_of(crowded)).whitening)
    assert np.linalg.cond(spread) < np.linalg.cond(crowded) / 3


@given(rngs, st.sampled_from(list(ACTIVATIONS)))
@quick
def test_flips_and_the_canonical_form_keep_the_function(rng, activation):
    network, points = general(4, 6, activation, outputs=2, seed=int(rng.integers(1000))), rng.standard_normal((20, 4))
    mirrored = flipped(network, rng.random(6) < 0.5)
    assert np.allclose(mirrored(points), network(points))
    assert np.allclose(canonical(Student.unrated(mirrored), None).network(points), network(points))


def test_the_library_needs_only_numpy_and_scipy():
    script = "import sys, ridgeid; ridgeid.identify(ridgeid.Teacher(4, 2).build(), 4); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded
    assert not {"ray", "pydantic", "sqlalchemy", "httpx", "fastapi", "onnx", "pandas"} & set(loaded)

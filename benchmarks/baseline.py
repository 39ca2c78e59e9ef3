"""The baseline: the matrix products of the paper's restarts alone, in single precision on packed matrices."""

import time

import numpy as np

from ridgeid import PaperSettings
from ridgeid.hessian.packing import packed_size
from ridgeid.paper import restart_count

SAMPLE_RESTARTS = 2048
SAMPLE_STEPS = 12


def paper_restart_seconds(inputs: int, neurons: int) -> float:
    """Each step projects every restart's atom on the span and back. Scaled from the quickest of a few steps."""
    rng, restarts = np.random.default_rng(0), restart_count(neurons)
    basis = rng.standard_normal((neurons, packed_size(inputs)), dtype=np.float32)
    atoms = rng.standard_normal((min(restarts, SAMPLE_RESTARTS), packed_size(inputs)), dtype=np.float32)
    seconds = []
    for _ in range(SAMPLE_STEPS):
        start = time.perf_counter()
        (atoms @ basis.T) @ basis
        seconds.append(time.perf_counter() - start)
    return min(seconds) * restarts / len(atoms) * PaperSettings().power_steps

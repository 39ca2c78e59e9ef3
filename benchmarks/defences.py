"""What rounding and noise do to the cost and the precision of recovery. The solver is told nothing but the inputs."""

from statistics import median

import numpy as np

import ridgeid
from ridgeid.metrics import neuron_gaps, neuron_rows
from ridgeid_service.teacher_server import Defences
from ridgeid_workers.endpoints import DEFAULT_MAX_QUERIES

INPUTS, NEURONS = 14, 40
SEEDS = range(5)
TEST_POINTS = 5000
DEFENCES = {
    "None": Defences(),
    "float32": Defences(float32=True),
    **{f"Rounded to {10**-decimals:g}": Defences(decimals=decimals) for decimals in (4, 3, 2, 1, 0)},
    **{f"Noise of {noise:g}": Defences(noise=noise) for noise in (1e-4, 1e-3, 1e-2, 1e-1)},
}


def attempt(defences: Defences, seed: int) -> tuple[bool, int, float, float]:
    """Verified, queries, the worst neuron's relative error, and the output error relative to the spread."""
    teacher, rng = ridgeid.Teacher(INPUTS, NEURONS, seed=seed, family="general").build(), np.random.default_rng(seed)
    result = ridgeid.identify(defences.around(teacher, rng), INPUTS, max_queries=DEFAULT_MAX_QUERIES)
    neuron_error = np.inf
    if result.network.neurons == NEURONS:
        gaps, rows = neuron_gaps(teacher, result.network), neuron_rows(teacher)
        neuron_error = (np.linalg.norm(gaps, axis=1) / np.linalg.norm(rows, axis=1)).max()
    x = rng.standard_normal((TEST_POINTS, INPUTS))
    output_error = np.sqrt(np.mean((result.network(x) - teacher(x)) ** 2)) / teacher(x).std()
    return result.verified, result.queries, neuron_error, output_error


def main() -> None:
    print("| Defence | Verified | Queries | Worst neuron's error | Output error |\n|---|---|---|---|---|")
    for name, defences in DEFENCES.items():
        verified, *figures = zip(*(attempt(defences, seed) for seed in SEEDS), strict=True)
        queries, neuron_error, output_error = map(median, figures)
        neurons = f"{neuron_error:.0e}" if np.isfinite(neuron_error) else "width not found"
        cells = (f"{sum(verified)} of {len(SEEDS)}", f"{queries:,}", neurons, f"{output_error:.0e}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""How often is a random black box verified, and is a verified one ever wrong?

python -m benchmarks.random_problems [auto|hyperplanes [FIRST_SEED [COUNT]]]
"""

import sys
from collections import defaultdict

import numpy as np

import ridgeid
from benchmarks.problems import Problem

# The limits on a neuron's error and on the outputs', past which a verified network counts as wrong.
EXACT_LIMITS = (1e-4, 1e-6)
NOISY_LIMITS = (5e-2, 3e-4)


def main(method: str = "auto", first: int = 0, count: int = 200) -> int:
    runs, wrong = defaultdict(list), 0
    for seed in range(first, first + count):
        problem = Problem.draw(seed, for_hyperplanes=method == "hyperplanes")
        result = ridgeid.identify(
            problem.black_box(), problem.teacher.inputs, seed=seed, method=method, **problem.options
        )
        errors = problem.errors(result.network)
        is_wrong = result.verified and np.any(
            np.greater(errors, EXACT_LIMITS if problem.noise == "exact" else NOISY_LIMITS)
        )
        wrong += is_wrong
        runs[problem.noise].append((result.verified, result.queries, result.seconds, *errors))
        if is_wrong or not result.verified:
            label = "WRONG" if is_wrong else "missed"
            print(f"{label} {seed}: {problem}; errors {errors[0]:.0e}, {errors[1]:.0e}. {result.message}")
    print("answers   verified  median queries  median s  worst s  median neuron error  worst")
    for noise, rows in runs.items():
        verified, queries, seconds, neuron_errors, _ = np.array(rows).T
        kept = neuron_errors[verified > 0]
        print(
            f"{noise:9} {verified.sum():3.0f}/{len(rows):<4} {np.median(queries):15,.0f} {np.median(seconds):9.2f} "
            f"{seconds.max():8.1f} {np.median(kept):20.0e} {kept.max():6.0e}"
        )
    print(f"{sum(row[0] for rows in runs.values() for row in rows)} of {count} verified, {wrong} wrong")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2], *map(int, sys.argv[2:])))

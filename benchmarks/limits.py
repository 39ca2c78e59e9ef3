"""How wide and how noisy a black box with 20 inputs may be, for each route. A cell is verified runs, median queries.

python -m benchmarks.limits
"""

import multiprocessing
import statistics

import numpy as np

import ridgeid
from benchmarks.problems import Problem

INPUTS = 20
SEEDS = 3
TIME_LIMIT = 30
WRONG = 5e-2  # a neuron's relative error
NOISES = (("exact", 0), ("float32", 0), ("gaussian", 1e-5), ("gaussian", 1e-4), ("gaussian", 1e-3))  # of the spread
ROWS = (
    ("tanh", "hessian", True, (20, 80, 140, 180)),
    ("tanh", "hyperplanes", False, (20, 80, 320)),
    ("relu", "hyperplanes", False, (20, 80, 320)),
    ("relu", "hyperplanes", True, (20, 80, 320)),
)


def run(activation, method, bounded, neurons, noise, level, seed):
    teacher = ridgeid.Teacher(INPUTS, neurons, activation, seed, "general").build()
    spread = teacher(np.random.default_rng(seed).standard_normal((1000, INPUTS))).std()
    problem = Problem.plain(teacher, bounded=bounded, noise=noise, level=level * spread)
    result = ridgeid.identify(problem.black_box(), INPUTS, method=method, seed=seed, **problem.options)
    return result.verified, result.verified and problem.errors(result.network)[0] > WRONG, result.queries


def cell(*case):
    runs = []
    for seed in range(SEEDS):
        with multiprocessing.Pool(1) as pool:
            try:
                runs.append(pool.apply_async(run, (*case, seed)).get(TIME_LIMIT))
            except multiprocessing.TimeoutError:
                continue
    queries, wrong = [queries for verified, _, queries in runs if verified], sum(run[1] for run in runs)
    median = f", {statistics.median(queries) / 1000:,.0f}k" if queries else ""
    return bool(queries), f"{len(queries)}/{SEEDS}{median}" + f", {wrong} WRONG" * bool(wrong)


def main():
    print("network | route |", " | ".join(f"{level:g}" if level else noise for noise, level in NOISES))
    for activation, method, bounded, widths in ROWS:
        for neurons in widths:
            cells, hopeful = [], True
            for noise in NOISES:
                hopeful, text = cell(activation, method, bounded, neurons, *noise) if hopeful else (False, "")
                cells.append(text)
            print(f"{activation} {neurons}{' in a box' * bounded} | {method} |", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()

"""ReLU networks, side by side with FunctionallyEquivalentExtraction of the Adversarial Robustness Toolbox.

pip install adversarial-robustness-toolbox packaging && python -m benchmarks.art_peer

The peer is told the width and gets double precision. Of several seeds, its best run counts, against our median.
"""

import multiprocessing
import time

import numpy as np
from art.attacks.extraction import FunctionallyEquivalentExtraction
from art.estimators.classification.classifier import ClassifierMixin
from art.estimators.estimator import BaseEstimator, NeuralNetworkMixin

import ridgeid
from benchmarks.problems import Problem

SHAPES = ((100, 8), (784, 4), (784, 8))
OUTPUTS = 10
SEEDS = 8
PEER_SAMPLES = 200
TIME_LIMIT = 10
SOLVED = 1e-2  # the relative error of the outputs


class Bare(ClassifierMixin, NeuralNetworkMixin, BaseEstimator):
    """The thinnest estimator that the peer accepts, so that its time is not spent in wrappers."""

    def __init__(self, teacher):
        super().__init__(model=None, clip_values=None, channels_first=False)
        self.teacher, self.queries, self.nb_classes = teacher, 0, teacher.outputs

    @property
    def input_shape(self):
        return (self.teacher.inputs,)

    def predict(self, x, **_):
        self.queries += len(x)
        return (
            np.maximum(x @ self.teacher.weights.T + self.teacher.biases, 0) @ self.teacher.amplitudes.T
            + self.teacher.offset
        )

    def fit(self, x, y, **_):
        raise NotImplementedError

    get_activations = fit


def run_peer(teacher, seed):
    np.random.seed(seed)  # noqa: NPY002  the peer draws from the global generator
    estimator, samples = Bare(teacher), np.random.default_rng(seed).standard_normal((PEER_SAMPLES, teacher.inputs))
    attack, start = FunctionallyEquivalentExtraction(estimator, teacher.neurons), time.perf_counter()
    with np.errstate(all="ignore"):
        attack.extract(samples)
    seconds = time.perf_counter() - start
    found = ridgeid.Network(attack.w_0.T, attack.b_0[:, 0], attack.w_1.T, offset=attack.b_1[:, 0], activation="relu")
    return Problem.plain(teacher).errors(found)[1], seconds, estimator.queries


def peer_runs(teacher):
    """The runs that ended. The peer gives up if it miscounts the kinks, and its bisection may never end."""
    for seed in range(SEEDS):
        with multiprocessing.Pool(1) as pool:
            try:
                yield pool.apply_async(run_peer, (teacher, seed)).get(TIME_LIMIT)
            except (AssertionError, ValueError, multiprocessing.TimeoutError) as error:
                print(f"  peer, seed {seed}: {type(error).__name__}")


def main():
    for inputs, neurons in SHAPES:
        teacher = ridgeid.Teacher(inputs, neurons, "relu", family="general", outputs=OUTPUTS).build()
        print(f"relu {inputs}-{neurons}-{OUTPUTS}")
        results = [ridgeid.identify(Bare(teacher).predict, inputs, seed=seed) for seed in range(SEEDS)]
        assert all(result.verified for result in results)
        result = sorted(results, key=lambda result: result.seconds)[SEEDS // 2]
        error = Problem.plain(teacher).errors(result.network)[1]
        print(f"  ridgeid: {result.seconds:.3f} s, {result.queries:,} queries, output error {error:.0e}")
        runs = list(peer_runs(teacher))
        if solved := [run for run in runs if run[0] < SOLVED]:
            error, seconds, queries = np.min(solved, axis=0)
            print(f"  peer:    {seconds:.3f} s, {queries:,.0f} queries, output error {error:.0e}")
            print(f"  ridgeid is {seconds / result.seconds:.0f} times faster")
        print(f"  the peer solved {len(solved)} of {SEEDS}; errors {[f'{run[0]:.0e}' for run in runs]}", flush=True)


if __name__ == "__main__":
    main()

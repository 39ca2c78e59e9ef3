"""The paper's refinement: stochastic gradient descent on the shifts, with everything else held fixed."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Backend
from ridgeid.job import Job
from ridgeid.links import weigh
from ridgeid.network import Network
from ridgeid.probe import Survey
from ridgeid.refinement.samples import Samples

CHUNK_SAMPLES = 2**15
TASK_STEPS = 2**11  # between two looks at the clock and the loss


@dataclass(frozen=True)
class Descent:
    network: Network
    loss: float
    """The mean squared error over the steps taken, in units of a typical amplitude."""


def descend_on_shifts(job: Job, survey: Survey, network: Network) -> Network:
    """Samples are drawn a chunk at a time during the first epoch, and kept as a seed and their scores."""
    settings, region = job.options.paper, survey.region
    count = settings.samples or network.neurons * network.inputs**2
    sizes = [len(part) for part in np.array_split(np.empty((count, 0)), math.ceil(count / CHUNK_SAMPLES))]
    seeds, scores = [job.seed() for _ in sizes], {}
    start, turn = time.monotonic(), 0
    while True:
        chunk, turn = turn % len(sizes), turn + 1
        points = region.sample(np.random.default_rng(seeds[chunk]), sizes[chunk])
        if chunk not in scores:
            scores[chunk] = survey.oracle.scores(points)
        readable = (survey.noise.weights(scores[chunk]) > 0).astype(float)
        samples = Samples(survey.oracle.link, points, scores[chunk], readable, survey.spread)
        epochs = max(TASK_STEPS * settings.batch_size // count, 1)
        descent = job.dispatch(
            _descend, samples, network, job.seed(), epochs, settings.batch_size, settings.learning_rate
        )
        network, elapsed = descent.network, time.monotonic() - start
        job.advance(elapsed / settings.descent_seconds)
        if descent.loss < settings.target_loss or elapsed > settings.descent_seconds or descent.loss == math.inf:
            job.stopped = f"the training error was {descent.loss:.0e} after {elapsed:.1f} s of gradient descent"
            return network


def _descend(
    xp: Backend, samples: Samples, network: Network, seed: np.random.SeedSequence, epochs: int, batch: int, rate: float
) -> Descent:
    rng, samples, activation = np.random.default_rng(seed), samples.on(xp), ACTIVATIONS[network.activation]
    # The paper's learning rate is for amplitudes of one.
    unit = math.sqrt(np.mean(np.sum(network.amplitudes**2, axis=0)))
    weights, biases, amplitudes = (
        xp.asarray(network.weights),
        xp.array(network.biases),
        xp.asarray(network.amplitudes / unit),
    )
    targets = (samples.scores - samples.points @ xp.asarray(network.linear).T - xp.asarray(network.offset)) / unit
    for _ in range(epochs):
        order, total = xp.asarray(rng.permutation(len(samples))), xp.zeros(())
        for first in range(0, len(samples), batch):
            rows = order[first : first + batch]
            preactivations = samples.points[rows] @ weights.T + biases
            misses = activation(xp, preactivations) @ amplitudes.T - targets[rows]
            misses = weigh(xp, samples.link, misses, samples.weights[rows])
            biases -= 2 * rate / len(rows) * ((misses.T @ activation(xp, preactivations, 1)) * amplitudes).sum(axis=0)
            total += (misses**2).sum()
    loss = float(total) / len(samples)
    return (
        Descent(replace(network, biases=xp.to_host(biases)), loss)
        if math.isfinite(loss)
        else Descent(network, math.inf)
    )

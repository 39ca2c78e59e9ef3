"""The paper's rates for the penalty, and trial fits that measure a penalty on held-out rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array
from ridgeid.fitting.options import FitOptions, Rate
from ridgeid.fitting.problem import Problem
from ridgeid.fitting.restarts import all_diverged, plan, run_shard
from ridgeid.fitting.result import Trial
from ridgeid.pool import Pool

ENOUGH_HELD_OUT = 200  # with fewer rows in a fold, more folds are used
LEAST_TRIAL_RESTARTS, MOST_TRIAL_RESTARTS, TRIAL_SHARE = 2, 16, 0.06
GRID_RATIO = 10 ** (1 / 3)
WAVE, MOST_WAVES = 3, 7  # a wave tries three constants side by side, and covers a factor of ten
WORTHWHILE = 0.01  # a wave that changes the best held-out risk by less than this share gains nothing
TRIAL_STREAM, FOLD_STREAM = 1, 2


def rate(name: Rate, rows: int, parameters: int, tail: float) -> float:
    """Equation 4 or 12, without its constant ν."""
    power = tail if name == "heavy-tail" else 0.5
    return float(math.log(rows) ** 1.5 * math.log(rows * parameters) ** power / math.sqrt(rows))


@dataclass(frozen=True)
class _Fold:
    problem: Problem
    x: Array
    y: Array


class Trials:
    """Fits that each leave some rows out, and are judged on those."""

    def __init__(self, pool: Pool, x: Array, y: Array, options: FitOptions, restarts: int) -> None:
        self._pool, self._options = pool, options
        self._restarts = min(int(np.clip(TRIAL_SHARE * restarts, LEAST_TRIAL_RESTARTS, MOST_TRIAL_RESTARTS)), restarts)
        size = int(options.holdout * len(y))
        count = min(math.ceil(ENOUGH_HELD_OUT / size), len(y) // size, round(1 / options.holdout)) if size else 0
        order = np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=[FOLD_STREAM])).permutation(len(y))
        self.rows = count * size
        """How many rows are held out, in all."""
        self._folds = [
            _Fold(Problem.of(np.delete(x, held, axis=0), np.delete(y, held), options), x[held], y[held])
            for held in order[: self.rows].reshape(count, size)
        ]

    def run(self, penalties: Sequence[float], oracle_rate: float) -> list[Trial]:
        risks, neurons = np.zeros((2, len(penalties), len(self._folds)))
        for number, fold in enumerate(self._folds):
            plans = [plan(fold.problem, penalty, self._restarts, TRIAL_STREAM, number) for penalty in penalties]
            outcomes = self._pool.map(run_shard, fold.problem, [shard for shards in plans for shard in shards])
            for index, shards in enumerate(plans):
                ends = min((next(outcomes) for _ in shards), key=lambda ends: ends.values.min())
                best = ends.values.argmin()
                if not np.isfinite(ends.values[best]):
                    raise all_diverged(self._options)
                risks[index, number] = np.mean((fold.problem.network(ends.points[best])(fold.x) - fold.y) ** 2)
                neurons[index, number] = ends.neurons[best]
        return [
            Trial(penalty, penalty / oracle_rate, float(risk.mean()), round(width.mean()))
            for penalty, risk, width in zip(penalties, risks, neurons, strict=True)
        ]

    def search(self, problem: Problem, oracle_rate: float, on_share: Callable[[float], None]) -> list[Trial]:
        """Lower the penalty until networks have neurons, every input is affordable, and held-out risk stops falling."""
        trials: list[Trial] = []
        highest, affordable = _break_even_penalties(problem)
        for wave in range(MOST_WAVES + min(int(math.log10(highest / affordable)), MOST_WAVES)):
            on_share(wave / (wave + WAVE))
            steps = range(wave * WAVE, (wave + 1) * WAVE)
            trials += self.run([highest / GRID_RATIO**step for step in steps], oracle_rate)
            risks = [trial.held_out_risk for trial in trials]
            if trials[-2].neurons and trials[-1].penalty < affordable / GRID_RATIO**WAVE and wave:
                rising = min(risks[-2:]) > (1 + WORTHWHILE) * min(risks)
                if rising or min(risks) > (1 - WORTHWHILE) * min(risks[:-WAVE]):
                    break
        return trials


def _break_even_penalties(problem: Problem) -> tuple[float, float]:
    """At which a neuron that explains all of y would cost all of it, on the cheapest input and on the dearest."""
    spread, units = float(np.mean(problem.y**2)) or 1.0, problem.units[: problem.inputs]
    penalties = problem.risk_unit * spread**0.75 / (2 * np.sqrt(units * problem.units[-1]))
    return float(penalties.max()), float(penalties.min())

"""One fit: choose the penalty, run the restarts, bring the best to rest, and report. What is heavy runs on the pool."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ridgeid.backend import Array, select_backend
from ridgeid.errors import InvalidArgumentError
from ridgeid.fitting.data import Table
from ridgeid.fitting.neurons import active
from ridgeid.fitting.options import FitOptions
from ridgeid.fitting.penalty import Trials, rate
from ridgeid.fitting.polish import Rest, finish
from ridgeid.fitting.problem import Problem
from ridgeid.fitting.restarts import all_diverged, plan, restart_count, run_shard
from ridgeid.fitting.result import FitResult, Restarts, Trial
from ridgeid.fitting.stationarity import stationarity
from ridgeid.fitting.theorems import Fitted, guarantees
from ridgeid.network import Network
from ridgeid.pool import LocalPool, Pool, Worker, no_black_box
from ridgeid.result import Progress

OnProgress = Callable[[Progress], None] | None

STAGE_FRACTIONS = {"penalty": (0.0, 0.4), "restarts": (0.4, 0.85), "polish": (0.85, 1.0)}
RESTART_STREAM = 0


def fit(x: Any, y: Any, *, on_progress: OnProgress = None, **options: Any) -> FitResult:
    """Fit a network with one hidden layer to (n, D) inputs and (n,) targets, with an l1 penalty on both layers.

    The keywords are the fields of ``FitOptions``. By default there are no biases and nothing is rescaled, so that the
    objective is the paper's; for data that are not centred and of one scale, set ``biases`` and ``standardize``.
    """
    names = [field.name for field in fields(FitOptions)]
    for name in options.keys() - names:
        raise InvalidArgumentError(name, f"is not an option; there are {', '.join(names)}")
    checked = FitOptions(**options)
    return run(LocalPool(Worker(no_black_box, select_backend(checked.device))), Table.of(x, y), checked, on_progress)


def train(pool: Pool, table: Table, options: FitOptions) -> Iterator[Network | None]:
    """The network at which each restart ends, or None where it diverged: no trials, no polish and no report."""
    problem = Problem.of(table.x, table.y, options)
    penalty = _given_penalty(problem)
    if penalty is None:
        raise InvalidArgumentError("penalty", "must be given")
    for ends in pool.map(
        run_shard, problem, plan(problem, penalty, restart_count(problem.rows, problem.inputs, options), RESTART_STREAM)
    ):
        for point, value in zip(ends.points, ends.values, strict=True):
            yield problem.network(point) if np.isfinite(value) else None


@dataclass(frozen=True)
class _Choice:
    penalty: float
    constant: float
    held_out_risk: float | None
    held_out_rows: int
    trials: list[Trial]


def run(pool: Pool, table: Table, options: FitOptions, on_progress: OnProgress = None) -> FitResult:
    options.check_for(*table.x.shape)
    start = time.perf_counter()

    def advance(stage: str, share: float, neurons: int = 0) -> None:
        low, high = STAGE_FRACTIONS[stage]
        if on_progress:
            on_progress(Progress(stage, low + share * (high - low), 0, neurons))

    problem = Problem.of(table.x, table.y, options)
    count = restart_count(problem.rows, problem.inputs, options)
    choice = _choose_penalty(pool, table, problem, count, lambda share: advance("penalty", share))
    shards, records, best, least = plan(problem, choice.penalty, count, RESTART_STREAM), [], None, np.inf
    advance("restarts", 0)
    for done, ends in enumerate(pool.map(run_shard, problem, shards), 1):
        records.append(np.column_stack([ends.values, ends.risks, ends.neurons, ends.settled]))
        if ends.values.min() < least:
            best, least = ends.points[ends.values.argmin()], ends.values.min()
        advance("restarts", done / len(shards))
    if best is None:
        raise all_diverged(options)
    advance("polish", 0)
    ((rest, distance, tau),) = pool.map(_finish, (problem, choice.penalty), [best])
    return _result(table, problem, choice, rest, distance, tau, np.concatenate(records), start)


def _given_penalty(problem: Problem) -> float | None:
    options = problem.options
    if isinstance(options.penalty, str):
        return (options.constant or 1) * rate(options.penalty, problem.rows, problem.parameters, options.tail)
    return None if options.penalty is None else float(options.penalty)


def _choose_penalty(
    pool: Pool, table: Table, problem: Problem, restarts: int, on_share: Callable[[float], None]
) -> _Choice:
    on_share(0)
    options, penalty = problem.options, _given_penalty(problem)
    oracle_rate = rate("oracle", problem.rows, problem.parameters, options.tail)
    trials = Trials(pool, table.x, table.y, options, restarts)
    if penalty is not None and not trials.rows:
        return _Choice(penalty, penalty / oracle_rate, None, 0, [])
    made = trials.search(problem, oracle_rate, on_share) if penalty is None else trials.run([penalty], oracle_rate)
    best = min(made, key=lambda trial: trial.held_out_risk)
    return _Choice(best.penalty, best.constant, best.held_out_risk, trials.rows, made)


def _finish(worker: Worker, shared: tuple[Problem, float], point: Array) -> tuple[Rest, float, float]:
    """The point to return, its distance from stationarity, and τ."""
    problem, penalty = shared
    rest, gain = finish(worker.xp, problem, penalty, point)
    return rest, stationarity(worker.xp, problem, penalty, rest.point), gain * problem.risk_unit


def _result(
    table: Table,
    problem: Problem,
    choice: _Choice,
    rest: Rest,
    distance: float,
    tau: float,
    records: Array,
    start: float,
) -> FitResult:
    options, network, (first, second) = problem.options, problem.network(rest.point), problem.layers(rest.point)
    residuals = network(table.x) - table.y
    risk, zero_risk = float(np.mean(residuals**2)), float(table.y.var() if options.biases else np.mean(table.y**2))
    explained = zero_risk - (risk if choice.held_out_risk is None else choice.held_out_risk)
    fitted = Fitted(problem, table.x, residuals, choice.penalty, first, second, distance, tau, explained)
    conditions, bounds, guarantee = guarantees(fitted)
    strengths = np.abs(first * second[:, None])
    alive = int(active(problem.objective(choice.penalty), rest.point[None]).sum())
    inputs = np.flatnonzero(strengths.any(axis=0)).tolist()
    return FitResult(
        message=_message(problem, choice, alive, len(inputs), risk, zero_risk),
        activation=options.activation,
        solver=options.solver,
        biases=bool(options.biases),
        standardized=bool(options.standardize),
        rows=problem.rows,
        **vars(choice),
        objective=rest.value * problem.risk_unit,
        training_risk=risk,
        zero_risk=zero_risk,
        zero_network=not alive,
        restarts=_restarts(problem, records, rest, alive),
        stationarity=distance,
        tau=tau,
        first_layer_norm=float(np.abs(first).sum()),
        second_layer_norm=float(np.abs(second).sum()),
        reasonable_norm=fitted.reasonable_norm,
        reasonable=fitted.norm <= fitted.reasonable_norm,
        neurons=int(options.neurons),
        active_neurons=alive,
        nonzero_weights=int(np.count_nonzero(first)),
        input_names=table.names,
        active_inputs=inputs,
        input_strengths=strengths.sum(axis=0).tolist(),
        neuron_strengths=strengths.sum(axis=1).tolist(),
        conditions=conditions,
        bounds=bounds,
        guarantee=guarantee,
        notes=table.notes,
        network=network,
        first_layer=first,
        second_layer=second,
        seconds=time.perf_counter() - start,
    )


def _restarts(problem: Problem, records: Array, best: Rest, neurons: int) -> Restarts:
    finite = records[np.isfinite(records[:, 0])]
    values, risks, widths, settled = finite[np.argsort(finite[:, 0], kind="stable")].T
    values[0], risks[0], widths[0] = best.value, best.risk, neurons
    values = np.maximum(values, best.value)  # the others were measured in single precision
    return Restarts(
        count=len(records),
        settled=int(settled.sum()),
        diverged=len(records) - len(finite),
        objective_ratio=float(values[-1] / values[0]) if values[0] else None,
        risk_ratio=float(risks[-1] / risks[0]) if risks[0] else None,
        objectives=(values * problem.risk_unit).tolist(),
        training_risks=(risks * problem.data_risk_unit).tolist(),
        neurons=widths.astype(int).tolist(),
    )


def _message(problem: Problem, choice: _Choice, neurons: int, inputs: int, risk: float, zero_risk: float) -> str:
    options = problem.options
    if not neurons:
        why = "No network is worth the penalty that did best on held-out rows."
        if options.penalty is not None:
            why = f"No restart found a network that is worth a penalty of {choice.penalty:.3g}; try a smaller one."
        return f"The best fit is the zero network{', which predicts the mean' * bool(options.biases)}. {why}"
    held_out = "" if choice.held_out_risk is None else f" and {choice.held_out_risk:.4g} on held-out rows"
    return (
        f"The best {options.activation} network uses {neurons} of {options.neurons} neurons and {inputs} of "
        f"{problem.inputs} inputs. Its mean squared error is {risk:.4g} in training{held_out}, against "
        f"{zero_risk:.4g} for the zero network."
    )

"""Tables 1 to 6 and Figure 4 of the fit paper, beside its figures: python -m benchmarks.fit_paper [--quick]."""

import argparse
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import ridgeid
from benchmarks import fit_data
from ridgeid.backend import NUMPY
from ridgeid.fitting.data import Table
from ridgeid.fitting.pipeline import train
from ridgeid.pool import LocalPool, Worker, no_black_box

POOL = LocalPool(Worker(no_black_box, NUMPY))
ACTIVATIONS = ("linear", "relu")
FACTORS = 10 ** np.arange(-3, 2.1, 0.5)
RANDOM_NETWORKS = 101


@dataclass(frozen=True)
class Experiment:
    """The paper's figures are training and test ratios, for linear and then for ReLU networks."""

    title: str
    worst: tuple[float, ...]
    random: tuple[float, ...] | None
    inputs: int = 10
    neurons: int = 10
    power: float = 0.5
    most_restarts: int = 1000
    options: dict[str, str] = field(default_factory=dict)


EXPERIMENTS = (
    Experiment("1: small starts", (1.001, 1.001, 1.003, 1.004), (79618, 58198, 2120, 1980)),
    Experiment(
        "2: d = 100, w = 20",
        (1.04, 1.03, 1.85, 1.10),
        (1146374, 1095544, 5063, 3626),
        inputs=100,
        most_restarts=100,
        neurons=20,
    ),
    Experiment(
        "3: Gaussian starts", (1.13, 1.15, 3.69, 3.61), (22576, 17971, 4158, 2836), options={"start": "gaussian"}
    ),
    Experiment(
        "4: scaled starts",
        (1.001, 1.0003, 1.02, 1.05),
        (79618, 58198, 4130, 3650),
        options={"start": "scaled-gaussian"},
    ),
    Experiment("5: larger penalty", (1.01, 1.009, 1.10, 1.06), (11499, 8271, 4158, 2836), power=0.25),
    Experiment("6: Adam", (1.0007, 1.003, 1.20, 1.27), None, options={"solver": "adam"}),
)


def errors(network, data: fit_data.Data) -> tuple[float, float]:
    return np.mean((network(data.x) - data.y) ** 2), np.mean((network(data.test_x) - data.test_y) ** 2)


def ratios(experiment: Experiment, activation: str, seed: int, **options) -> tuple[np.ndarray, np.ndarray, int]:
    """Over the restart of least training error: the errors of the one of most, and the median of random networks'."""
    data, rng = fit_data.draw(activation, experiment.inputs, seed), np.random.default_rng([seed, 1])
    penalty = fit_data.penalty(experiment.inputs, experiment.neurons, experiment.power)
    settings = ridgeid.FitOptions(experiment.neurons, activation, penalty, seed=seed, **options)
    networks = list(train(POOL, Table.of(data.x, data.y), settings))
    best, *_, worst = np.array(sorted(errors(network, data) for network in networks if network))
    random = []
    for _ in range(RANDOM_NETWORKS):
        layers = rng.standard_normal((experiment.neurons, experiment.inputs)), rng.standard_normal(experiment.neurons)
        random.append(errors(lambda x, layers=layers: fit_data.outputs(*layers, activation, x), data))
    return worst / best, np.median(random, axis=0) / best, networks.count(None)


def print_tables(restarts: int, steps: int, seed: int, numbers: list[int]) -> None:
    print("| Table | Row | Linear, training | Linear, test | ReLU, training | ReLU, test |\n" + "|---" * 6 + "|")
    for experiment in (EXPERIMENTS[number - 1] for number in numbers):
        common, papers = (
            {"restarts": min(restarts, experiment.most_restarts), "steps": steps},
            {"solver": "sgd"} | experiment.options,
        )
        worst, random, diverged = zip(
            *(ratios(experiment, each, seed, **common, **papers) for each in ACTIVATIONS), strict=True
        )
        note = f" ({diverged[0]} and {diverged[1]} diverged)" * any(diverged)
        rows = {"worst, paper": experiment.worst, f"worst, our {papers['solver']}{note}": np.ravel(worst)}
        if papers["solver"] == "sgd":
            ours = papers | {"solver": "proximal"}
            rows["worst, proximal"] = np.ravel(
                [ratios(experiment, each, seed, **common, **ours)[0] for each in ACTIVATIONS]
            )
        if experiment.random:
            rows |= {"random, paper": experiment.random, "random, ours": np.ravel(random)}
        for index, (name, values) in enumerate(rows.items()):
            cells = " | ".join(f"{value:,.0f}" if value >= 100 else f"{value:.5g}" for value in values)
            print(f"| {'' if index else experiment.title} | {name} | {cells} |", flush=True)


def draw_tuning_curve(restarts: int, seed: int, path: Path) -> None:
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    print(
        "\n| Factor | " + " | ".join(f"{factor:.2g}" for factor in FACTORS) + " |\n" + "|---" * (len(FACTORS) + 1) + "|"
    )
    for activation, axes in zip(ACTIVATIONS, figure.subplots(1, 2), strict=True):
        data = fit_data.draw(activation, 10, seed)
        options = {"activation": activation, "restarts": restarts, "holdout": 0, "seed": seed}
        fits = (ridgeid.fit(data.x, data.y, penalty=factor * fit_data.penalty(10, 10), **options) for factor in FACTORS)
        curves = np.array([errors(fit.network, data) for fit in fits]).T
        curves /= curves[1].min()
        print(
            f"| {activation} | "
            + " | ".join(f"{value:.{max(2 - int(math.log10(value)), 0)}f}" for value in curves[1])
            + " |"
        )
        axes.loglog(FACTORS, curves.T, marker=".", label=["training", "test"])
        axes.set(title=activation, xlabel="penalty / Table 1's", ylabel="error / least test error")
        axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 restarts in place of the paper's 1,000")
    parser.add_argument("--steps", type=int, default=10_000, help="of SGD and Adam")
    parser.add_argument("--tables", type=int, nargs="*", choices=range(1, 7), default=range(1, 7))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--figure", type=Path, default=Path("fit-tuning.png"))
    arguments = parser.parse_args()
    restarts = 20 if arguments.quick else 1000
    print_tables(restarts, arguments.steps, arguments.seed, arguments.tables)
    draw_tuning_curve(min(restarts, 100), arguments.seed, arguments.figure)


if __name__ == "__main__":
    main()

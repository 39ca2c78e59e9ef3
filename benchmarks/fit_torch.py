"""The paper's 1,000 restarts, against PyTorch: pip install torch, then python -m benchmarks.fit_torch."""

import argparse
import math
import time

import numpy as np
import torch

import ridgeid
from benchmarks import fit_data

INPUTS = NEURONS = 10
RESTARTS = 1000
PENALTY = fit_data.penalty(INPUTS, NEURONS)
# The paper's SGD, and Adam cut short at a high rate, as someone in a hurry would run it.
SOLVERS = {"SGD, 2,000 steps": (torch.optim.SGD, 0.02, 2000), "Adam, 300 steps": (torch.optim.Adam, 0.02, 300)}


def batch(x: torch.Tensor, y: torch.Tensor, activation: str, solver: str, restarts: int) -> np.ndarray:
    """The objectives of restarts that run as one tensor, from PyTorch's default starts, in single precision."""
    first = torch.empty(restarts, NEURONS, INPUTS).uniform_(-1, 1).div_(math.sqrt(INPUTS)).requires_grad_()
    second = torch.empty(restarts, 1, NEURONS).uniform_(-1, 1).div_(math.sqrt(NEURONS)).requires_grad_()
    method, rate, steps = SOLVERS[solver]
    optimizer = method([first, second], lr=rate)

    def objectives() -> torch.Tensor:
        hidden = first @ x.T
        outputs = (second @ (hidden.relu() if activation == "relu" else hidden))[:, 0]
        return (outputs - y).square().mean(1) + PENALTY * (first.abs().sum((1, 2)) + second.abs().sum((1, 2)))

    for _ in range(steps):
        optimizer.zero_grad()
        objectives().sum().backward()
        optimizer.step()
    return objectives().detach().numpy()


def row(name: str, seconds: float, ours: float, objectives: np.ndarray) -> None:
    figures = f"{seconds:.2f} | {seconds / ours:,.1f} | {np.min(objectives):.6f} | {np.median(objectives):.6f}"
    print(f"| {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--looped", type=int, default=20, help="restarts of the loop to time; it is scaled to 1,000")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    print(f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads\n")
    print("| Method | Seconds | Times ours | Best objective | Median |\n|---|---|---|---|---|")
    for activation in ("relu", "linear"):
        data = fit_data.draw(activation, INPUTS, arguments.seed)
        x, y = (torch.tensor(array, dtype=torch.float32) for array in (data.x, data.y))
        result = ridgeid.fit(data.x, data.y, activation=activation, penalty=PENALTY, restarts=RESTARTS, device="cpu")
        row(f"{activation}: ridgeid", result.seconds, result.seconds, np.array(result.restarts.objectives))
        for solver in SOLVERS:
            batch(x, y, activation, solver, 1)  # PyTorch's first call loads much
            for way, size, count in (("loop", 1, arguments.looped), ("batched", RESTARTS, 1)):
                start = time.perf_counter()
                objectives = np.concatenate([batch(x, y, activation, solver, size) for _ in range(count)])
                seconds = (time.perf_counter() - start) * RESTARTS / len(objectives)
                row(f"{activation}: PyTorch {way}, {solver}", seconds, result.seconds, objectives)


if __name__ == "__main__":
    main()

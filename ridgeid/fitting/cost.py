"""Roughly what a fit costs, from its sizes alone."""

from ridgeid.fitting.options import FitOptions

NEURON_OVERHEAD = 30  # a neuron's activation at a row costs as much as about so many weights
UPDATE_ROWS = 300  # updating the weights costs as much as so many rows
DATA_COPIES = 5
POINT_COPIES = 150  # L-BFGS-B's memory, which is more than the smallest batch of restarts takes
NUMBER_BYTES = 8


def step_work(rows: int, inputs: int, options: FitOptions) -> int:
    """The multiplications in a step of one restart."""
    return (min(options.batch_size or rows, rows) + UPDATE_ROWS) * options.neurons * (inputs + NEURON_OVERHEAD)


def memory_bytes(rows: int, inputs: int, options: FitOptions) -> int:
    """The peak in any one process."""
    return NUMBER_BYTES * (inputs + 2) * (DATA_COPIES * rows + POINT_COPIES * options.neurons)

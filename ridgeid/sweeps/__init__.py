"""Sweeps: many identifications of random teachers, over a grid of sizes, methods, activations and noise levels."""

from ridgeid.sweeps.grid import SgdSettings, Sweep
from ridgeid.sweeps.records import Run, SweepResult
from ridgeid.sweeps.runner import run, sweep

__all__ = ["Run", "SgdSettings", "Sweep", "SweepResult", "run", "sweep"]

"""Recover the parameters of a one-hidden-layer network from queries, and check them."""

from ridgeid.cost import Estimate, estimate
from ridgeid.errors import BlackBoxError, DeviceError, InvalidArgumentError, RidgeidError
from ridgeid.fitting.options import FitOptions
from ridgeid.fitting.pipeline import fit
from ridgeid.fitting.result import FitResult
from ridgeid.metrics import Score, score
from ridgeid.network import Network
from ridgeid.options import Options, PaperSettings
from ridgeid.pipeline import identify
from ridgeid.result import Progress, Result
from ridgeid.sweeps import SgdSettings, SweepResult, sweep
from ridgeid.teachers import Teacher

__all__ = [
    "BlackBoxError",
    "DeviceError",
    "Estimate",
    "FitOptions",
    "FitResult",
    "InvalidArgumentError",
    "Network",
    "Options",
    "PaperSettings",
    "Progress",
    "Result",
    "RidgeidError",
    "Score",
    "SgdSettings",
    "SweepResult",
    "Teacher",
    "estimate",
    "fit",
    "identify",
    "score",
    "sweep",
]

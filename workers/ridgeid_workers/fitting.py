"""A fit as work for a coordinator. It pays for nothing, so it keeps no journal, and a new attempt starts afresh."""

from collections.abc import Callable
from dataclasses import dataclass

from ridgeid.backend import Device
from ridgeid.fitting import pipeline
from ridgeid.fitting.data import Table
from ridgeid.fitting.options import FitOptions
from ridgeid.fitting.result import FitResult
from ridgeid.journal import Journal
from ridgeid.network import Network
from ridgeid.pool import Pool
from ridgeid.result import Progress
from ridgeid_workers.work import Finished, NoRecipe, Work


@dataclass(frozen=True)
class FitOutcome(Finished):
    result: FitResult

    @property
    def network(self) -> Network:
        return self.result.network


@dataclass(frozen=True)
class Fitting(Work[FitOutcome]):
    table: Table
    options: FitOptions
    recipe = NoRecipe()

    @property
    def device(self) -> Device:
        return self.options.device

    def run(
        self, pool: Pool, on_progress: Callable[[Progress], None] | None, journal: Journal | None = None
    ) -> FitOutcome:
        return FitOutcome(pipeline.run(pool, self.table, self.options, on_progress))

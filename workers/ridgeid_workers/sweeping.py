"""A sweep as work for a coordinator. Its journal holds the finished runs, so a new attempt does only the rest."""

from collections.abc import Callable
from dataclasses import dataclass

from ridgeid import sweeps
from ridgeid.backend import Device
from ridgeid.journal import Journal
from ridgeid.pool import Pool
from ridgeid.result import Progress
from ridgeid_workers.work import Finished, NoRecipe, Work


@dataclass(frozen=True)
class SweepOutcome(Finished):
    result: sweeps.SweepResult


@dataclass(frozen=True)
class Sweeping(Work[SweepOutcome]):
    grid: sweeps.Sweep
    recipe = NoRecipe()

    @property
    def device(self) -> Device:
        return self.grid.device

    def run(
        self, pool: Pool, on_progress: Callable[[Progress], None] | None, journal: Journal | None = None
    ) -> SweepOutcome:
        return SweepOutcome(sweeps.run(pool, self.grid, on_progress, journal))

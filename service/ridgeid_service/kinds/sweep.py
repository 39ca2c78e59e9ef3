"""Identifying a grid of random teachers."""

from dataclasses import fields
from typing import Any, Literal, Self

from pydantic import model_validator

from ridgeid.options import PaperSettings
from ridgeid.sweeps import SgdSettings, Sweep
from ridgeid_service.kinds.base import JobRequest, Needs
from ridgeid_service.targets import Reach
from ridgeid_service.views import SweepView
from ridgeid_workers.sweeping import Sweeping, SweepOutcome


class SweepRequest(JobRequest, Sweep):  # type: ignore[misc]  # both are frozen
    """A run for each combination of the axes, on a random teacher with ⌈0.4 inputs^order⌉ neurons."""

    kind: Literal["sweep"] = "sweep"
    # Pydantic takes over a dataclass's fields, but not their default factories.
    paper: PaperSettings = PaperSettings()
    sgd: SgdSettings = SgdSettings()

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        self.grid()
        return self

    def grid(self) -> Sweep:
        return Sweep(**{field.name: getattr(self, field.name) for field in fields(Sweep)})

    def needs(self, reach: Reach) -> Needs:
        grid = self.grid()
        return Needs("large", max(grid.estimate(case).memory_bytes for case in grid.cases()), self.device, "inputs")

    def work(self, reach: Reach) -> Sweeping:
        return Sweeping(self.grid())

    def view(self, outcome: SweepOutcome) -> SweepView:
        return SweepView(**vars(outcome.result))

    def subject(self) -> dict[str, Any]:
        return {"type": "grid", "runs": len(self.grid().cases()), "inputs": max(self.inputs)}


EXAMPLES: dict[str, Any] = {
    "sweep": {
        "summary": "A small phase diagram",
        "value": {"kind": "sweep", "inputs": [10, 20], "orders": [1, 1.5, 2], "repetitions": 4},
    },
}

"""The parts of a running service, as routes get them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request
from sqlalchemy import Engine

from ridgeid_service.dispatcher import Dispatcher
from ridgeid_service.settings import Settings
from ridgeid_service.store.files import Files
from ridgeid_service.store.jobs import Jobs
from ridgeid_service.targets import Reach

if TYPE_CHECKING:
    from ridgeid_workers.cluster import Cluster


@dataclass(frozen=True)
class Context:
    settings: Settings
    engine: Engine
    jobs: Jobs
    dispatcher: Dispatcher
    cluster: "Cluster"

    @property
    def files(self) -> Files:
        return Files(self.engine)

    @property
    def reach(self) -> Reach:
        return Reach(self.files.read, self.settings.address_policy)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Service = Annotated[Context, Depends(_context)]

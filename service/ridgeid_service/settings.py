"""The service's settings. Each is also an environment variable: ``max_queued`` is ``RIDGEID_MAX_QUEUED``."""

from pathlib import Path
from typing import Annotated, Literal, Self

import psutil
from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ridgeid_service.security import check_exposure, is_loopback
from ridgeid_workers.endpoints import AddressPolicy

USABLE_MEMORY = 0.6  # of the machine's: an estimate is for one process, and all of a job's take 1.5 times that


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RIDGEID_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    token: SecretStr | None = None
    """What callers must send as a bearer token. Required beyond loopback."""
    allowed_hosts: Annotated[tuple[str, ...] | None, NoDecode] = None
    """The endpoints that jobs may query, with commas between. By default any on loopback, and none beyond."""
    data_dir: Path = Path("~/.ridgeid")
    database_url: SecretStr | None = None
    """By default SQLite, in the data folder."""
    workers: PositiveInt | None = None
    """CPUs of the embedded cluster; by default all."""
    ray_address: str | None = None
    """HOST:PORT of a cluster's head, to use in place of the embedded cluster."""
    autoscale: Literal["cpu", "gpu"] = "cpu"
    """What to ask that cluster's autoscaler for on behalf of jobs with device="auto"."""
    idle_seconds: PositiveFloat = 120.0
    """How long that cluster's workers are kept with nothing to do."""
    memory: ByteSize = Field(default_factory=lambda: ByteSize(USABLE_MEMORY * psutil.virtual_memory().total))
    """What the jobs of this replica may need, together."""
    jobs_per_lane: int = Field(4, ge=1, le=16)
    max_queued: PositiveInt = 1000
    max_attempts: PositiveInt = 5
    """A job fails once so many of its attempts have crashed."""
    lease_seconds: float = Field(15.0, ge=2)
    retention_days: float = Field(30.0, gt=0, le=36_500)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, hosts: object) -> object:
        return hosts.replace(",", " ").split() if isinstance(hosts, str) else hosts

    @model_validator(mode="after")
    def _safe_to_start(self) -> Self:
        check_exposure(self.host, self.token)
        AddressPolicy(self.allowed_hosts)
        return self

    @property
    def address_policy(self) -> AddressPolicy:
        return AddressPolicy(self.allowed_hosts if is_loopback(self.host) else self.allowed_hosts or ())

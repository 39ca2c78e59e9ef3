"""The service's settings. Each is also an environment variable: ``max_queued`` is ``RIDGEID_MAX_QUEUED``."""

from pathlib import Path
from typing import Literal

import psutil
from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

USABLE_MEMORY = 0.8  # of the machine's


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RIDGEID_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    data_dir: Path = Path("~/.ridgeid")
    database_url: SecretStr | None = None
    """By default SQLite, in the data folder."""
    workers: PositiveInt | None = None
    """CPUs of the embedded cluster; by default all."""
    memory: ByteSize = Field(default_factory=lambda: ByteSize(USABLE_MEMORY * psutil.virtual_memory().total))
    """What the jobs of this replica may need, together."""
    jobs_per_lane: int = Field(4, ge=1, le=16)
    max_queued: PositiveInt = 1000
    max_attempts: PositiveInt = 5
    """How many crashes a job is started again after."""
    lease_seconds: float = Field(15.0, ge=2)
    retention_days: PositiveFloat = 30.0
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

"""Opening the database, and the little that differs between SQLite and PostgreSQL."""

import zlib
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, ColumnElement, Double, Engine, create_engine, event, func, literal_column, make_url, select
from sqlalchemy.exc import ArgumentError, DatabaseError

from ridgeid.errors import InvalidArgumentError, RidgeidError

MIGRATION_LOCK = zlib.crc32(b"ridgeid migrations")
BUSY_SECONDS = 30
CONNECTIONS = 10
URL_EXAMPLES = "postgresql://USER@HOST/NAME or sqlite:///PATH"

_SQLITE_PRAGMAS = ("journal_mode = WAL", "foreign_keys = ON", "secure_delete = ON")
# A machine that vanishes closes no connection. Without these, its row locks and our calls to it would last for hours.
_CLIENT_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 5, "tcp_user_timeout": 15_000}
_SERVER_TIMEOUTS = "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 5; SET tcp_user_timeout = 15000"
_CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "date_part('epoch', clock_timestamp())",
}


def sqlite_url(data_dir: Path) -> URL:
    folder = data_dir.expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = folder / "jobs.db"
    file.touch(mode=0o600)  # it holds the credentials of running jobs
    return URL.create("sqlite", database=str(file))


def open_database(location: str | URL) -> Engine:
    """An engine on the database, whose schema is brought up to date."""
    try:
        engine = _engine(make_url(location))
        _migrate(engine)
    except (ArgumentError, ValueError):  # their words may hold the password
        raise InvalidArgumentError("database_url", f"must look like {URL_EXAMPLES}") from None
    except ModuleNotFoundError as error:
        raise InvalidArgumentError("database_url", f"needs the extra `postgres` installed ({error})") from error
    except (DatabaseError, CommandError) as error:
        reason = error.orig if isinstance(error, DatabaseError) else f"a later release of ridgeid has used it ({error})"
        raise RidgeidError(f"the database cannot be opened: {reason}") from error
    return engine


def _engine(url: URL) -> Engine:
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, pool_size=CONNECTIONS, hide_parameters=True, connect_args={"timeout": BUSY_SECONDS})
        event.listen(engine, "connect", _configure_sqlite)
    elif url.get_backend_name() in ("postgresql", "postgres"):
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_size=CONNECTIONS,
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args=_CLIENT_TIMEOUTS,
        )
        event.listen(engine, "connect", _configure_postgresql)
    else:
        raise ArgumentError
    return engine


def clock(engine: Engine) -> ColumnElement[float]:
    """The database's time, on which all replicas agree."""
    return literal_column(_CLOCKS[engine.dialect.name], Double)


def scrub(engine: Engine) -> None:
    """Empty SQLite's log, which still holds the credentials that were erased."""
    if engine.dialect.name == "sqlite":
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _configure_sqlite(connection: Any, record: Any) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgresql(connection: Any, record: Any) -> None:
    connection.execute(_SERVER_TIMEOUTS)
    connection.commit()


def _migrate(engine: Engine) -> None:
    """In one transaction and under a lock, since replicas start together."""
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "ridgeid_service.store:migrations")
        command.upgrade(config, "head")

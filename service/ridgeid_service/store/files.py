"""Uploaded model files. They live in the database, since replicas and workers share no disk."""

import hashlib
import re
from contextlib import suppress
from http import HTTPStatus

from sqlalchemy import Engine, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from ridgeid.errors import InvalidArgumentError
from ridgeid_service.refusals import RefusedError
from ridgeid_service.store.database import clock
from ridgeid_service.store.tables import files

FILE_ID = re.compile("[0-9a-f]{64}")


class Files:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._now = engine, clock(engine)

    def add(self, data: bytes) -> str:
        """The file's id, which is its SHA-256, so that the same file is stored once."""
        file_id = hashlib.sha256(data).hexdigest()
        with suppress(IntegrityError), self._engine.begin() as connection:
            if not connection.execute(
                update(files).where(files.c.id == file_id).values(uploaded_at=self._now)
            ).rowcount:
                connection.execute(insert(files).values(id=file_id, data=data, uploaded_at=self._now))
        return file_id

    def read(self, file_id: str) -> bytes:
        with self._engine.connect() as connection:
            data = FILE_ID.fullmatch(file_id) and connection.scalar(select(files.c.data).where(files.c.id == file_id))
        if not isinstance(data, bytes):
            raise InvalidArgumentError("file", "must be an id from POST /v1/files, of a file that is still stored")
        return data

    def delete(self, file_id: str) -> None:
        with self._engine.begin() as connection:
            if not (FILE_ID.fullmatch(file_id) and connection.execute(delete(files).filter_by(id=file_id)).rowcount):
                raise RefusedError(HTTPStatus.NOT_FOUND, "there is no file with this id")

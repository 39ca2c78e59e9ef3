"""The schema. A change here needs a migration; a test compares the two. Times are seconds since 1970."""

from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

jobs = Table(
    "jobs",
    metadata,
    Column("number", Serial, primary_key=True),  # the order of submission
    Column("id", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("target", JSON, nullable=False),  # a summary
    Column("options", JSON, nullable=False),
    Column("lane", Text, nullable=False),
    Column("memory_bytes", BigInteger, nullable=False),
    Column("idempotency_key", Text, unique=True),
    Column("fingerprint", Text, nullable=False),  # of the request, to tell a repeat from a reused key
    Column("status", Text, nullable=False),
    Column("attempt", Integer, nullable=False, default=0),  # rises with each claim, and fences that claim's writes
    Column("crashes", Integer, nullable=False, default=0),
    Column("lease_expires_at", Double),
    Column("stage", Text),
    Column("progress", Double, nullable=False, default=0.0),
    Column("queries", BigInteger, nullable=False, default=0),
    Column("neurons_found", Integer, nullable=False, default=0),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Index("jobs_in_line", "status", "lane", "number"),
    Index("jobs_by_end", "finished_at"),
    sqlite_autoincrement=True,
)

# The large values stand apart, so that a progress report rewrites a small row.
documents = Table(
    "documents",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("request", Text, nullable=False),
    Column("secrets", JSON(none_as_null=True)),
    Column("result", Text),
    Column("network", LargeBinary),  # npz
)

journal = Table(
    "journal",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("entries", LargeBinary, nullable=False),
)

files = Table(
    "files",
    metadata,
    Column("id", Text, primary_key=True),  # the SHA-256 of the data
    Column("uploaded_at", Double, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

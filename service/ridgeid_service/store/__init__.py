"""The job queue, in SQLite or PostgreSQL."""

"""Adds what a job needs to show its evidence, and marks the attempts that say nothing about their tier."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("job", sa.Column("found", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("job", sa.Column("failed_before", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("job", sa.Column("pull_request", sa.String()))
    op.add_column("attempt", sa.Column("effort", sa.String()))
    op.add_column("call", sa.Column("request_id", sa.String()))
    op.add_column("subtask", sa.Column("held_back", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("subtask", sa.Column("changed_paths", sa.Text(), nullable=False, server_default="[]"))
    op.create_table(
        "checkrun",
        sa.Column("job_id", sa.String(), primary_key=True),
        sa.Column("tree", sa.String(), primary_key=True),
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("exit_code", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.Column("timed_out", sa.Boolean(), nullable=False),
        sa.Column("output", sa.Text(), nullable=False),
    )
    op.create_table(
        "workingcommands",
        sa.Column("job_id", sa.String(), primary_key=True),
        sa.Column("fingerprint", sa.String(), nullable=False, index=True),
        sa.Column("setup", sa.Text()),
        sa.Column("checks", sa.Text(), nullable=False),
        sa.Column("at", sa.Float(), nullable=False),
    )
    op.create_table(
        "chunk",
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "manifest",
        sa.Column("job_id", sa.String(), primary_key=True),
        sa.Column("commit", sa.String(), primary_key=True),
        sa.Column("at", sa.Float(), nullable=False),
        sa.Column("digests", sa.LargeBinary(), nullable=False),
    )
    _mark_inconclusive_attempts()
    _index_jobs()


def _mark_inconclusive_attempts() -> None:
    op.add_column("attempt", sa.Column("inconclusive", sa.Boolean(), nullable=False, server_default=sa.false()))
    # Schema 0001 kept the cause only in these words.
    attempt = sa.table("attempt", sa.column("inconclusive"), sa.column("reason"), sa.column("outcome"))
    causes = ("the % gave no verdict: %", "the API refused the request to %", "its reply could not be parsed.")
    blameless = sa.or_(*map(attempt.c.reason.like, causes))
    op.execute(attempt.update().where(attempt.c.outcome == "rejected", blameless).values(inconclusive=sa.true()))


def _index_jobs() -> None:
    op.add_column("job", sa.Column("workspace", sa.String(), nullable=False, server_default=""))
    op.add_column("job", sa.Column("collected", sa.Boolean(), nullable=False, server_default=sa.false()))
    names = ("id", "source", "base", "head", "ended_at", "workspace", "collected")
    job = sa.table("job", *map(sa.column, names))
    event = sa.table("event", sa.column("job_id"), sa.column("kind"), sa.column("at"))
    # A branch that was written while the job only waited may lack its later work.
    delivered = sa.exists().where(event.c.job_id == job.c.id, event.c.kind == "delivered", event.c.at >= job.c.ended_at)
    connection = op.get_bind()
    for row in connection.execute(sa.select(job, delivered.label("delivered"))).all():
        source = json.loads(row.source)
        is_due = source["is_repository"] and row.head != row.base and not row.delivered
        collected = row.ended_at is not None and not is_due
        connection.execute(job.update().where(job.c.id == row.id).values(workspace=source["path"], collected=collected))
    op.create_index("job_newest", "job", ["state", "created_at", "id"])
    op.create_index("job_newest_of_workspace", "job", ["workspace", "state", "created_at", "id"])
    op.create_index("job_uncollected", "job", ["workspace", "collected"])
    op.create_index("job_runner", "job", ["state", "runner"])

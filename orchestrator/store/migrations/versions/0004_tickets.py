"""Adds tickets, and the repositories that the fleet watches."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _schedule() -> list[sa.Column[object]]:
    return [
        sa.Column("due_at", sa.Float()),
        sa.Column("sent_at", sa.Float()),
        sa.Column("lease", sa.String()),
        sa.Column("lease_until", sa.Float()),
        sa.Column("problem", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False),
    ]


def upgrade() -> None:
    op.add_column("job", sa.Column("repo", sa.String()))
    op.add_column("job", sa.Column("ticket", sa.String()))
    op.create_index("ix_job_ticket", "job", ["ticket"])
    op.create_table(
        "watch",
        *_schedule(),
        sa.Column("repo", sa.String(), primary_key=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("cursor", sa.Float()),
        sa.Column("seen_at", sa.Float(), nullable=False),
    )
    op.create_table(
        "ticket",
        *_schedule(),
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("repo", sa.String(), nullable=False),
        sa.Column("issue", sa.BigInteger()),
        sa.Column("issue_url", sa.Text()),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("order", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("round", sa.Text()),
        sa.Column("approved_push", sa.String()),
        sa.Column("jobs", sa.Text(), nullable=False),
        sa.Column("budget_usd", sa.Float(), nullable=False),
        sa.Column("spent_usd", sa.Float(), nullable=False),
        sa.Column("pull_number", sa.BigInteger()),
        sa.Column("pull", sa.Text()),
        sa.Column("ci", sa.String()),
        sa.Column("ci_due_at", sa.Float()),
        sa.Column("base_seen", sa.String()),
        sa.Column("has_conflict", sa.Boolean(), nullable=False),
        sa.Column("rounds", sa.Integer(), nullable=False),
        sa.Column("person_pushed", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Float(), nullable=False),
        sa.Column("queued_at", sa.Float(), nullable=False),
        sa.Column("opened_at", sa.Float()),
        sa.Column("merged_at", sa.Float()),
        sa.Column("ended_at", sa.Float()),
    )
    op.create_index("ticket_issue", "ticket", ["repo", "issue"], unique=True)
    op.create_index("ticket_pull", "ticket", ["repo", "pull_number"])
    op.create_index("ticket_state", "ticket", ["state", "repo"])
    for table in ("watch", "ticket"):
        for column in ("due_at", "lease"):
            op.create_index(f"ix_{table}_{column}", table, [column])
    op.create_index("ix_ticket_created_at", "ticket", ["created_at"])

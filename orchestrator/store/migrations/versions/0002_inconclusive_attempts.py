"""Marks the attempts that say nothing about their tier."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("attempt", sa.Column("inconclusive", sa.Boolean(), nullable=False, server_default=sa.false()))
    # Schema 0001 kept the cause only in these words.
    attempt = sa.table("attempt", sa.column("inconclusive"), sa.column("reason"), sa.column("outcome"))
    causes = ("the % gave no verdict: %", "the API refused the request to %", "its reply could not be parsed.")
    blameless = sa.or_(*map(attempt.c.reason.like, causes))
    op.execute(attempt.update().where(attempt.c.outcome == "rejected", blameless).values(inconclusive=sa.true()))

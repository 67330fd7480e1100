"""Adds the console's sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "consolesession",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("expires_at", sa.Float(), nullable=False),
    )

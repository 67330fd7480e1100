"""Adds what finds a job by its person, repository and words, and the receipts of the console's forms."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("job", sa.Column("person", sa.String()))
    words = op.create_table(
        "jobwords",
        sa.Column("job_id", sa.String(), primary_key=True),
        sa.Column("created_at", sa.Float(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
    )
    op.create_table(
        "receipt",
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("at", sa.Float(), nullable=False, index=True),
        sa.Column("page", sa.String()),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("sent", sa.Text(), nullable=False),
        sa.Column("drafts", sa.Text(), nullable=False),
    )
    job = sa.table("job", *map(sa.column, ("id", "created_at", "request", "plan_settings", "person")))
    connection = op.get_bind()
    for row in connection.execute(sa.select(job).order_by(job.c.created_at)).all():
        request = json.loads(row.request)
        task = request["work"].get("text") or json.loads(row.plan_settings).get("goal") or ""
        text = " ".join(dict.fromkeys(_storable(task).casefold().split()))
        connection.execute(words.insert().values(job_id=row.id, created_at=row.created_at, words=text))
        if by := request.get("by"):
            connection.execute(job.update().where(job.c.id == row.id).values(person=_storable(by).split(" via ")[0]))
    op.create_index("jobwords_newest", "jobwords", ["created_at", "job_id"])
    op.create_index("job_newest_of_person", "job", ["person", "state", "created_at", "id"])
    op.create_index("job_newest_of_repo", "job", ["repo", "state", "created_at", "id"])
    op.create_index("job_spend", "job", ["person", "repo", "created_at", "spent_usd"])
    op.create_index("ticket_newest", "ticket", ["state", "repo", "created_at", "id"])
    op.create_index("ticket_outcome", "ticket", ["ended_at", "repo", "merged_at", "spent_usd", "jobs"])
    op.create_index("call_unsettled", "call", ["state", "job_id"])


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()

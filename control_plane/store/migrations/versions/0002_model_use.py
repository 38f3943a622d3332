"""What each task has spent on a model."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("tokens_used", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("tasks", sa.Column("model_usage", sa.JSON()))
    op.create_index("tasks_by_tokens", "tasks", ["tokens_used"])

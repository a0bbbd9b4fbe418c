"""Room for packed numbers. The rows that are there keep theirs in JSON."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for table in ("rocwatch_results", "rocwatch_verdicts"):
        op.add_column(table, sa.Column("numbers", sa.LargeBinary))

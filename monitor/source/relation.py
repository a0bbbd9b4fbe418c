"""The table or query that a monitor reads: its columns, their kinds and its indexes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from monitor.config.data import Source
from monitor.errors import InputError
from monitor.source.values import listed

Expression = sa.ColumnElement[Any]


class Kind(Enum):
    BOOLEAN = auto()
    INTEGER = auto()
    SINGLE = auto()
    NUMBER = auto()
    DATE = auto()
    LOCAL_TIME = auto()
    INSTANT = auto()
    PADDED = auto()
    OTHER = auto()


_TYPE_NAMES = {
    Kind.BOOLEAN: r"bool(ean)?",
    Kind.INTEGER: r"int[248]|(tiny|small|big)int|integer",
    Kind.SINGLE: r"float4|real",
    Kind.NUMBER: r"float8|double|numeric|decimal",
    Kind.DATE: r"date",
    Kind.LOCAL_TIME: r"timestamp",
    Kind.INSTANT: r"timestamptz|timestamp with time zone",
    Kind.PADDED: r"bpchar|n?char(acter)?",
}
_MYSQL_TYPE_CODES = {
    **dict.fromkeys((1, 2, 3, 8, 9), Kind.INTEGER),
    **dict.fromkeys((0, 5, 246), Kind.NUMBER),
    4: Kind.SINGLE,
    7: Kind.INSTANT,
    10: Kind.DATE,
    12: Kind.LOCAL_TIME,
}
_MYSQL_TINYINT_AND_BIT = (1, 16)
_SQL_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)|'[^']*'|"[^"]*"|`[^`]*`|[^\s;]""", re.DOTALL
)


@dataclass(frozen=True)
class Relation:
    rows: sa.FromClause
    names: list[str]
    kinds: dict[str, Kind]
    dialect: str

    def column(self, name: str) -> Expression:
        return sa.column(sa.quoted_name(name, quote=True))

    def select(self, *columns: Expression) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self.rows)

    def count_up_to(self, connection: sa.Connection, most: int, *conditions: Expression) -> int:
        rows = self.select(sa.literal_column("1").label("one")).where(*conditions).limit(most)
        count = sa.select(sa.func.count()).select_from(rows.subquery())
        return connection.execute(count).scalar_one()

    def tally(
        self, connection: sa.Connection, value: Expression, condition: Expression, most: int
    ) -> list[tuple[Any, int]]:
        """The commonest values among the rows that meet the condition, with their rows."""
        # The inner limit keeps SQLite from giving up an index's ranges for the sake of its order.
        rows = self.select(value.label("value")).where(condition).limit(2**31 - 1).subquery()
        counted = sa.select(rows.c.value, sa.func.count()).group_by(rows.c.value)
        found = connection.execute(counted.order_by(sa.func.count().desc()).limit(most))
        return [(each, count) for each, count in found]

    def key(self, name: str) -> Expression:
        """A slice, label or version column, in a form that groups by its exact value."""
        column, kind = self.column(name), self.kinds[name]
        if kind is Kind.BOOLEAN and self.dialect in ("sqlite", "mysql"):
            flags = [("0", "'false'"), ("1", "'true'")]
            column = sa.case(
                *((column == sa.literal_column(n), sa.literal_column(word)) for n, word in flags),
                else_=column,
            )
        elif kind in (Kind.PADDED, Kind.OTHER) and self.dialect == "postgresql":
            column = sa.cast(column, sa.Text).collate("C")
        elif kind is Kind.SINGLE and self.dialect == "postgresql":
            # By way of text, 0.1 stays 0.1 in the binary protocol too.
            column = sa.cast(sa.cast(column, sa.Text), sa.Double)
        elif kind is Kind.PADDED:
            column = sa.func.rtrim(sa.cast(column, sa.VARCHAR))
        return column

    def number(self, name: str) -> Expression:
        """A score or weight column, with all of its digits."""
        if self.dialect == "mysql" and self.kinds[name] is Kind.SINGLE:
            # MySQL prints only six digits of a FLOAT, which would tie scores that differ.
            return self.column(name) + sa.literal_column("0e0")
        return self.column(name)


def describe(connection: sa.Connection, source: Source) -> Relation:
    """Looks at the source's columns, without reading a row."""
    rows = _from_clause(source)
    probe: sa.Select[Any] = sa.select(sa.literal_column("*")).select_from(rows)
    try:
        with connection.execute(probe.where(sa.false()).limit(0)) as result:
            description = list(result.cursor.description)
    except DBAPIError:
        if isinstance(rows, sa.TableClause):
            _require_table(connection, rows)
        raise
    names = [column[0] for column in description]
    dialect = connection.dialect.name
    if dialect == "sqlite":
        kinds = _sqlite_kinds(connection, probe)
    elif dialect == "mysql":
        kinds = [_mysql_kind(column) for column in description]
    elif dialect == "postgresql":
        kinds = [_named_kind(column.type_display) for column in description]  # type: ignore[attr-defined]
    else:
        kinds = [_named_kind(str(column[1])) for column in description]
    return Relation(rows, names, dict(zip(names, kinds, strict=True)), dialect)


def index_statement(connection: sa.Connection, relation: Relation, column: str) -> str | None:
    """The statement that indexes the column, if it is a table's and no index starts with it."""
    table = relation.rows
    if not isinstance(table, sa.TableClause):
        return None
    if relation.dialect not in ("sqlite", "postgresql", "mysql"):
        return None
    inspector = sa.inspect(connection)
    if table.name.casefold() in map(str.casefold, inspector.get_view_names(table.schema)):
        return None
    starts = [inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"][:1]]
    for index in inspector.get_indexes(table.name, table.schema, include_auto_indexes=True):
        options = index.get("dialect_options", {})
        partial = any(name.endswith("_where") for name in options)
        if not partial and options.get("postgresql_using") != "hash":
            starts.append([str(index["column_names"][0])])
    if [column] in starts:
        return None
    quoting = connection.dialect.identifier_preparer
    name = quoting.quote(re.sub(r"\W+", "_", f"{table.name}_{column}_idx".lower())[-60:])
    # A plain CREATE INDEX would block PostgreSQL's writers, but partitioned tables have no other.
    how = " CONCURRENTLY" if table_pages(connection, relation) is not None else ""
    return f"CREATE INDEX{how} {name} ON {quoting.format_table(table)} ({quoting.quote(column)});"


def table_pages(connection: sa.Connection, relation: Relation) -> int | None:
    """The size in pages of a PostgreSQL table that holds its own rows. None for anything else."""
    if relation.dialect != "postgresql" or not isinstance(relation.rows, sa.TableClause):
        return None
    size = sa.text(
        "SELECT pg_relation_size(oid) / current_setting('block_size')::int FROM pg_class "
        "WHERE oid = to_regclass(concat_ws('.', quote_ident(:schema), quote_ident(:name))) "
        "AND relkind IN ('r', 'm') AND NOT relhassubclass"
    )
    pages: int | None = connection.scalar(
        size, {"schema": relation.rows.schema, "name": relation.rows.name}
    )
    return pages


def _from_clause(source: Source) -> sa.FromClause:
    if source.table is not None:
        parts = re.findall(r'"[^"]+"|`[^`]+`|[^.]+', source.table) or [""]
        *schema, name = (part.strip('"`') for part in parts)
        # Trino names a catalog too, and the dot after it must stay outside any quotes.
        prefix = sa.quoted_name(".".join(schema), quote=False if len(schema) > 1 else None)
        return sa.table(name, schema=prefix or None)
    query = source.query or ""
    end = max((t.end() for t in _SQL_TOKEN.finditer(query) if not t["comment"]), default=0)
    # Escaped colons are not parameters. The line break ends any comment that is left.
    return sa.text(query[:end].replace(":", r"\:") + "\n").columns().subquery("source")


def _require_table(connection: sa.Connection, table: sa.TableClause) -> None:
    with suppress(SQLAlchemyError):
        connection.rollback()
        inspector = sa.inspect(connection)
        names = inspector.get_table_names(table.schema) + inspector.get_view_names(table.schema)
        if table.name not in names and not inspector.has_table(table.name, table.schema):
            found = f"The tables are {listed(sorted(names), 40)}." if names else "It has none."
            place = f"the schema {table.schema!r}" if table.schema else "the database"
            raise InputError(f"source.table: {place} has no table {table.name!r}. {found}")


def _named_kind(type_name: str) -> Kind:
    bare = re.sub(r"\s*\(.*\)", "", type_name.lower())
    return next((k for k, names in _TYPE_NAMES.items() if re.fullmatch(names, bare)), Kind.OTHER)


def _mysql_kind(column: Any) -> Kind:
    code, width = column[1], column[3]
    if code in _MYSQL_TINYINT_AND_BIT and width == 1:
        return Kind.BOOLEAN
    return _MYSQL_TYPE_CODES.get(code, Kind.OTHER)


def _sqlite_kinds(connection: sa.Connection, probe: sa.Select[Any]) -> list[Kind]:
    """SQLite tells declared types only for a table or view, and any column may hold any value."""
    connection.exec_driver_sql(f"CREATE TEMP VIEW rocwatch_probe AS {probe.compile(connection)}")
    declared = connection.exec_driver_sql("PRAGMA temp.table_info(rocwatch_probe)")
    kinds = [_named_kind(column.type) for column in declared]
    return [kind if kind in (Kind.BOOLEAN, Kind.PADDED) else Kind.OTHER for kind in kinds]

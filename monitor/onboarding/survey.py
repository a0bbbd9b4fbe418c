"""Settles a monitor's table and columns from what was given, what is clear, and what is asked."""

from collections.abc import Callable, Sequence
from functools import cache

from monitor import limits
from monitor.errors import InputError
from monitor.onboarding import discover, outcome
from monitor.onboarding.catalog import Catalog, Table
from monitor.onboarding.draft import Draft
from monitor.onboarding.features import propose_features
from monitor.onboarding.join_keys import Side
from monitor.onboarding.join_query import join_query, select_all
from monitor.onboarding.questions import Ask, Given
from monitor.onboarding.second_table import Joined, LabelSearch
from monitor.source.column_names import find_column, matches
from monitor.source.values import listed

_TABLES_INSPECTED = 300
_TABLES_SAMPLED = 10

JOIN_HINT = (
    "If the labels are in a second table, pass --labels-table, or join them in source.query: "
    "see docs/your-data.md."
)

Inspected = Callable[[], dict[Table, list[str]]]
"""The likeliest tables, with their columns."""


def survey(catalog: Catalog, given: Given, ask: Ask) -> Draft:
    inspected = cache(lambda: _inspected(catalog))
    own = table, sample = _table(catalog, inspected, given, ask)
    columns = _time_and_score(own, given, ask)
    label, joined = _label(catalog, inspected, own, columns, given, ask)
    if not joined and (given.join or given.keep):
        raise InputError("--join and --keep are for labels in a second table. Pass --labels-table.")
    if not label and (given.positive or given.missing):
        flag = "--positive" if given.positive else "--missing"
        raise InputError(f"{flag} needs a label. Name one with --label.")

    row_id, version = discover.guess_id(sample, table.name), discover.guess_version(sample)
    written, query, positive, negative = None, None, [], []
    only_positives = given.missing == "negative"
    if joined:
        query = catalog.look(lambda connection: join_query(connection.dialect, joined.join))
        key, *more = joined.join.keys
        row_id = row_id or (key.own if not more and discover.names_rows(sample[key.own]) else None)
        sample, only_positives = catalog.first_rows(query, [*sample, label]), joined.only_positives
    elif not (catalog.files or (written := catalog.spelling(table))):
        query = catalog.look(lambda connection: select_all(connection.dialect, table))
    if label and not joined:
        rows = catalog.value_counts(table, label)
        positive = outcome.positive_values(rows, label, given, ask)
        negative = outcome.negative_values(rows, label, positive, given, ask)
        if not given.missing:
            is_sparse = None in rows and outcome.are_all_positive(rows, positive)
            only_positives = is_sparse or bool(negative)
    for role, name in {"label": label, "id": row_id, "version": version}.items():
        if name and (role == "label" or name not in columns.values()):
            columns[role] = name

    slice_by, others = discover.guess_slices(sample, columns.values())
    if given.slice_by is not None:
        slice_by, others = _given_slices(given.slice_by, list(sample), label), []
    features, left_out = propose_features(sample, [*columns.values(), *slice_by], label)
    return Draft(
        table.name,
        written,
        query,
        columns,
        slice_by,
        others,
        positive,
        only_positives,
        joined.delay if joined else given.delay,
        features,
        left_out,
        joined.remarks if joined else (),
        negative,
    )


def _time_and_score(own: Side, given: Given, ask: Ask) -> dict[str, str]:
    names, guesses = list(own.sample), discover.guess_columns(own.sample)
    written = {"time": given.time, "score": given.score}
    written["label"] = None if given.labels_table else given.label
    columns = {key: find_column(name, f"--{key}", names) for key, name in written.items() if name}
    for key in ("time", "score"):
        if key not in columns:
            merits = {c: m for c, m in guesses[key].items() if c not in columns.values()}
            question = f"Which column of {own.table} is the {key}?"
            columns[key] = discover.leader(merits) or ask(f"--{key}", question, [*merits] or names)
    return {key: columns[key] for key in ("time", "score")}


def _label(
    catalog: Catalog,
    inspected: Inspected,
    own: Side,
    columns: dict[str, str],
    given: Given,
    ask: Ask,
) -> tuple[str, Joined | None]:
    """The label's column, or '' for none, and the join that gives it, if any."""
    names, score = list(own.sample), columns["score"]
    if given.label is not None and not given.labels_table:
        return given.label and find_column(given.label, "--label", names), None
    merits = discover.guess_columns(own.sample)["label"]
    merits = {name: merit for name, merit in merits.items() if name not in columns.values()}
    is_joined = given.labels_table or given.join
    sure = None if is_joined else outcome.sure_label(own.sample, merits, score, given)
    # A column that was never filled does not rule out a second table.
    if sure and catalog.first_value(own.table, sure) is not None:
        return sure, None
    if not catalog.files and given.labels_table != "":
        search = LabelSearch(catalog, own, score, columns["time"], given, ask)
        if joined := search.run({} if given.labels_table else inspected()):
            return joined.join.label, joined
    if sure or not (merits or given.positive):
        return sure or "", None
    choices = outcome.likeliest_first(own.sample, merits, score) or names
    question = f"Which column of {own.table} is the label? None is clearly the outcome."
    return ask("--label", question, [*choices, ""]), None


def _given_slices(given: Sequence[str], names: list[str], label: str) -> list[str]:
    columns = list(dict.fromkeys(find_column(name, "--slice-by", names) for name in given if name))
    if len(columns) > limits.SLICE_COLUMNS or label in columns:
        raise InputError(
            f"--slice-by takes up to {limits.SLICE_COLUMNS} columns, and not the label."
        )
    return columns


def _inspected(catalog: Catalog) -> dict[Table, list[str]]:
    tables = catalog.tables()
    if not tables:
        raise InputError("The database has no tables. Check the database's name in the URL.")
    by_name = discover.likely_tables(dict.fromkeys(tables, ()))
    by_name = [*by_name[:_TABLES_INSPECTED], *filter(discover.may_hold_labels, by_name)]
    return catalog.columns([tables[name] for name in dict.fromkeys(by_name)])


def _table(catalog: Catalog, inspected: Inspected, given: Given, ask: Ask) -> Side:
    if table := catalog.files:
        if given.table or given.labels_table or given.join:
            raise InputError(
                "--table, --labels-table and --join are for a database. To join files, give "
                "source.url: duckdb:// and a source.query: see docs/your-data.md."
            )
        return Side(table, catalog.first_rows(table, catalog.columns([table]).get(table, [])))
    if given.table:
        table, names = catalog.find(given.table, "--table")
        return Side(table, catalog.first_rows(table, names))

    sides = _likely_sides(catalog, inspected(), given)
    merits = discover.guess_table({name: side.sample for name, side in sides.items()})
    choices = list(merits or sides)
    if not choices:
        raise InputError(
            "No table that can be read has the columns of predictions. "
            f"Pass --table with one of {listed(list(catalog.tables()), 40)}. {JOIN_HINT}"
        )
    chosen = choices[0] if len(choices) == 1 else discover.leader(merits)
    return sides[chosen or ask("--table", "Which table holds the predictions?", choices)]


def _likely_sides(
    catalog: Catalog, columns: dict[Table, list[str]], given: Given
) -> dict[str, Side]:
    label = None if given.labels_table else given.label
    needed = [name for name in (given.time, given.score, label, *(given.slice_by or ())) if name]
    tables = {str(table): table for table in columns if str(table) != given.labels_table}
    named = {name: columns[table] for name, table in tables.items()}
    fitting = {t: c for t, c in named.items() if all(matches(name, c) for name in needed)}
    # With a mistyped flag nothing fits. The likeliest table then says what the names are.
    likely = [tables[name] for name in discover.likely_tables(fitting or named)[:_TABLES_SAMPLED]]
    samples = catalog.samples({table: columns[table] for table in likely})
    return {str(table): Side(table, sample) for table, sample in samples.items()}

"""The weekly job's bare metrics, as an expert in each library would write them.

Each takes what to read and gives {slice values: (ROC-AUC, PR-AUC, prevalence)}. As a script:

python -m benchmarks.peers URL QUERY [--sparse]
"""

import sys

LEVELS = ([], ["segment"], ["channel"], ["segment", "channel"])


def adbc_polars(url, query, sparse=False):
    """With a source's own Arrow reader in place of ADBC, where it has one."""
    return polars_metrics(_fastest_read(url, query), sparse)


def _fastest_read(url, query):
    import polars as pl

    if url.endswith(".parquet"):
        return pl.scan_parquet(url)
    if "://" not in url:
        files = pl.scan_parquet(url, hive_partitioning=True)
        return pl.SQLContext(predictions=files).execute(query)
    return pl.from_arrow(_arrow_table(url, query), rechunk=False).lazy()


def _arrow_table(url, query):
    if url.startswith("duckdb"):
        import duckdb

        with duckdb.connect(url.removeprefix("duckdb:///"), read_only=True) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            return connection.sql(query).to_arrow_table()
    if url.startswith("clickhouse"):
        from clickhouse_connect import get_client

        # Keys that stay coded halve the time of the read.
        coded = {"output_format_arrow_low_cardinality_as_dictionary": 1}
        with get_client(dsn=url, autogenerate_session_id=False) as client:
            return client.query_arrow(query, settings=coded)
    if url.startswith("sqlite"):
        from adbc_driver_sqlite import dbapi

        url = url.removeprefix("sqlite:///")
    else:
        from adbc_driver_postgresql import dbapi
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetch_arrow_table()


def polars_metrics(rows, sparse=False):
    """`sparse` first drops the slices that hold one class, on which polars-ds fails."""
    import polars as pl
    import polars_ds

    figures = [
        polars_ds.query_binary_metrics("label", "score").alias("metrics"),
        pl.col("label").mean().alias("prevalence"),
    ]

    def grouped(level):
        mixed = pl.col("label").mean().over(level).is_between(0, 1, closed="none")
        return (rows.filter(mixed) if sparse else rows).group_by(level).agg(figures)

    tables = pl.collect_all([rows.select(figures), *map(grouped, LEVELS[1:])])
    return {
        tuple(row[column] for column in level): (
            row["roc_auc"],
            row["avg_precision"],
            row["prevalence"],
        )
        for level, table in zip(LEVELS, tables, strict=True)
        for row in table.unnest("metrics").iter_rows(named=True)
    }


def pandas_sklearn(url, query):
    import pandas as pd

    if url.startswith(("duckdb", "clickhouse")):
        return sklearn_metrics(_arrow_table(url, query).to_pandas())
    if "://" not in url and not url.endswith(".parquet"):
        return sklearn_metrics(_fastest_read(url, query).collect().to_pandas())
    return sklearn_metrics(
        pd.read_parquet(url) if url.endswith(".parquet") else pd.read_sql(query, url)
    )


def sklearn_metrics(rows):
    import numpy as np
    from sklearn.metrics import average_precision_score, roc_auc_score

    figures = {}
    for level in LEVELS:
        for values, group in rows.groupby(level, sort=False) if level else [((), rows)]:
            label, score = group["label"].to_numpy(), group["score"].to_numpy()
            weight = group["weight"].to_numpy() if "weight" in group else None
            if 0 < (prevalence := np.average(label, weights=weight)) < 1:
                figures[values] = (
                    roc_auc_score(label, score, sample_weight=weight),
                    average_precision_score(label, score, sample_weight=weight),
                    prevalence,
                )
    return figures


def grouped_count(url, query):
    """The floor: the database only counts the rows."""
    import psycopg

    with psycopg.connect(url) as connection:
        counting = (
            f"SELECT segment, channel, label, count(*) FROM ({query}) AS week GROUP BY 1, 2, 3"
        )
        connection.execute(counting).fetchall()
    return {}


if __name__ == "__main__":
    url, query, *flags = sys.argv[1:]
    print(len(adbc_polars(url, query, "--sparse" in flags)), "slices")

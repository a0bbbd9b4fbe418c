"""Reads the files of `source.path` as one table, on which DuckDB runs the SQL."""

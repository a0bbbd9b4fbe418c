"""The fast reader for SQLite and MySQL, whose drivers make a Python object for each value."""

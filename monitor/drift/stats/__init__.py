"""The statistics, on arrays with a row for each slice."""

"""The `serve` process: its schedule, its HTTP server and its logs."""

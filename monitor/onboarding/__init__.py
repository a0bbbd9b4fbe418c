"""What `init` and `check` need to get a monitor started."""

"""The vocabulary that every stage shares. Nothing here does I/O."""

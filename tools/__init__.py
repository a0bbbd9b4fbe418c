"""Generators that run at build time, from the root of a checkout."""

"""Thin adapters that put the guard into other frameworks. Each needs its own extra."""

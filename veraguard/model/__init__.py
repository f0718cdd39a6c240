"""Checkpoints, and the code that runs them."""

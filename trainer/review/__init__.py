"""Fits a reviewer: a linear head on the states of a larger, frozen model."""

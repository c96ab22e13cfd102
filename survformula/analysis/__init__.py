"""Curves, tests, scores and effects, as functions of a fitted state or a sample."""

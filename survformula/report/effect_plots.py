"""Plots of a fit's terms."""

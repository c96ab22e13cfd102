"""Plots that check a fit."""

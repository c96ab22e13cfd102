"""Splines, smooths, log-ratios and principal components, as pure array functions."""

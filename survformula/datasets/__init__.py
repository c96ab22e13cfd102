"""Data sets to try the package on."""

from survformula.datasets.bundled import load, names

__all__ = ["load", "names"]

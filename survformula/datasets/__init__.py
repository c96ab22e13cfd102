"""Data sets to try the package on."""

from survformula.datasets.bundled import load, names
from survformula.datasets.cohort import simulated_cohort

__all__ = ["load", "names", "simulated_cohort"]

"""Exposure histories, as ``concurrent()`` and ``cumulative()`` read them in ``as_ped`` and in fitters."""

from survformula.formula.exposure_calls import (
    Axis,
    ConcurrentCall,
    CumulativeCall,
    parse_concurrent,
    parse_cumulative,
)
from survformula.formula.exposure_records import Records
from survformula.formula.exposure_tables import read_records
from survformula.formula.exposure_window import LagWindow, unrecorded_share

__all__ = [
    "Axis",
    "ConcurrentCall",
    "CumulativeCall",
    "LagWindow",
    "Records",
    "parse_concurrent",
    "parse_cumulative",
    "read_records",
    "unrecorded_share",
]

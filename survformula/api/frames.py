"""Frames that print in R's layout."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from survformula.formula.table import snapshot
from survformula.report.document import Document

MAX_PRINTED_ROWS = 10_000


class PrintedFrame(pd.DataFrame):
    """A frame that prints in R's layout for as long as it is unchanged. Frames made from it are plain."""

    _metadata = ["_printout"]  # noqa: RUF012
    _printout: tuple[Callable[[], Document], pd.DataFrame] | None = None

    @classmethod
    def of(cls, values: Any, document: Callable[[], Document], **labels: Any) -> "PrintedFrame":
        """The frame of these values and any ``index`` and ``columns``, with the printout that shows it."""
        frame = cls(values, **labels)
        if len(frame) <= MAX_PRINTED_ROWS:
            frame._printout = document, snapshot(frame)
        return frame

    def _document(self) -> Document | None:
        return self._printout[0]() if self._printout and self._printout[1].equals(self) else None

    def __repr__(self) -> str:
        return str(self._document() or super().__repr__())

    def _repr_html_(self) -> str | None:
        document = self._document()
        return document.html() if document else super()._repr_html_()

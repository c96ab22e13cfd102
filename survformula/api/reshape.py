"""Reshaping follow-up into start-stop rows, with the names and conventions of R's survival."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from survformula.api.r_arguments import explaining
from survformula.formula.evaluator import Evaluator
from survformula.formula.request import Request
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.ped.finegray import finegray_frame
from survformula.ped.merge import merge_frames
from survformula.ped.split import NewNames, split_frame


@explaining
def surv_split(
    formula: str,
    data: Any,
    cut: ArrayLike,
    episode: str | None = None,
    *,
    id: str | None = None,
    subset: Any = None,
    zero: float | None = None,
    start: str | None = None,
    end: str | None = None,
    event: str | None = None,
    added: str | None = None,
    timefix: bool = True,
) -> pd.DataFrame:
    """Split each row at the given times.

    Intervals are ``(start, stop]``: an event exactly on a cut belongs to the interval that ends there.
    No follow-up is discarded, and a row that lacks a time is copied whole.

    Parameters
    ----------
    formula : str
        ``Surv(time, status)`` or ``Surv(start, stop, status)``, then the variables to keep, often ``.``.
    data : DataFrame
    cut : array_like
        The times at which to split.
    episode : str, optional
        A new column: 1 before the first cut, 2 between the first and second, and so on.
    id : str, optional
        A column to keep or, if there is none of that name, to make from the row numbers.
    subset : str or array_like, optional
        The rows to keep.
    zero : float, default 0
        Where the follow-up of ``Surv(time, status)`` starts.
    start, end, event : str, optional
        The names of the new times and status. By default those in ``Surv()`` where it has bare names,
        and otherwise ``tstart``, ``tstop`` and ``event``.
    added : str, optional
        A new column, true on the pieces that end at a cut before their row did.
    timefix : bool
        Whether times that differ only by rounding error are equal.
    """
    names = NewNames(id, start, end, event, episode, added)
    return split_frame(Request.of(formula, data, subset=subset), cut, names, zero, timefix)


def tmerge(
    data1: Any,
    data2: Any,
    id: str,
    *,
    tstart: str | float | None = None,
    tstop: str | float | None = None,
    options: Mapping[str, Any] | None = None,
    **operations: str | Sequence[str],
) -> pd.DataFrame:
    """Add events and time-dependent covariates to subjects' follow-up, as start-stop rows.

    An event at time t marks the row that ends at t; a covariate measured at t holds on the rows that
    start at t or later. The first call sets the time at risk, from ``tstop`` or else its first event.

    Parameters
    ----------
    data1 : DataFrame
        One row a subject, or the result of an earlier call.
    data2 : DataFrame
        The table in which ``id``, ``tstart``, ``tstop`` and the operations are evaluated.
    id : str
        The column that names the subjects.
    tstart, tstop : str or float, optional
        In the first call, the bounds of the time at risk; it starts at 0 by default.
    options : dict, optional
        ``delay`` postpones covariates measured after entry; ``na_rm=False`` lets a missing value replace
        the previous one; ``tdcstart`` is a covariate's value before its first update (default missing);
        ``idname``, ``tstartname`` and ``tstopname`` name those columns.
    **operations : str or list of str
        New columns, as R text: ``"tdc(time, value, init)"``, ``"cumtdc(time, value, init)"``,
        ``"event(time, value)"`` or ``"cumevent(time, value)"``. Without a value, each time counts as 1.
        A list applies several operations to one column.

    Examples
    --------
    >>> import survformula as sf
    >>> pbc = sf.datasets.load("pbc").head(312)[["id", "time", "status"]]
    >>> rows = sf.tmerge(pbc, pbc, id="id", death="event(time, status == 2)")
    >>> sf.tmerge(rows, sf.datasets.load("pbcseq"), id="id", bili="tdc(day, bili)").shape
    (1807, 7)
    """
    evaluator = Evaluator(Table(data2), Scope.of_caller())
    return merge_frames(Table(data1), evaluator, id, (tstart, tstop), options, operations)


@explaining
def finegray(
    formula: str,
    data: Any,
    etype: str | float | None = None,
    id: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    prefix: str = "fg",
    count: str | None = None,
    timefix: bool = True,
) -> pd.DataFrame:
    """Make the weighted start-stop rows on which ``coxph`` fits a Fine-Gray model.

    A subject with a competing event keeps weight 1 until the next censoring time, and then has a row for
    each gap between censorings that holds an ``etype`` event. Late entry uses Geskus's weights.

    Parameters
    ----------
    formula : str
        ``Surv()`` with a factor event whose first level is censoring, then the variables to keep.
        ``strata()`` estimates the censoring distribution within groups.
    data : DataFrame
    etype : str, optional
        The event of interest; by default the first level after censoring.
    id : str or array_like, optional
        The subjects, needed for start-stop data.
    weights : str or array_like, optional
        Case weights. They multiply ``fgwt``, and do not enter the censoring distribution.
    subset : str or array_like, optional
        The rows to use.
    prefix : str
        The beginning of the four new columns' names.
    count : str, optional
        A new column: 0 for a subject's own row, then 1, 2, ... for those added.
    timefix : bool
        Whether times that differ only by rounding error are equal.

    Returns
    -------
    DataFrame
        The formula's variables, then ``fgstart``, ``fgstop``, ``fgstatus`` and ``fgwt``.
    """
    request = Request.of(formula, data, weights=weights, subset=subset, id=id)
    return finegray_frame(request, etype, prefix, count, timefix)

"""What users build their own terms from. It knows arrays, and nothing of formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Columns:
    """What `Term.columns` may return in place of a bare array.

    Parameters
    ----------
    values : array
        A row for each row given; a vector is one column.
    names : list of str, optional
        What follows the term's label in each coefficient's name; by default 1, 2 and so on.
    penalty : array, optional
        A symmetric, positive semi-definite matrix S. The fit subtracts a multiple of b'Sb from the
        log-likelihood, and chooses that multiple by REML.
    """

    values: Any
    names: Sequence[str] | None = None
    penalty: Any = None


class Term:
    """The base of a term of your own. A formula calls a subclass by its name, as it would a function.

    Define ``columns(self, x, ...)``, whose positional parameters are the term's variables. It gets an
    array for each, and returns an array or `Columns` with a row for each of their rows. A row's columns
    must depend on that row alone. With a keyword-only parameter ``time``, it also gets a time for each
    row, and the term varies over follow-up.

    To learn from the data, define ``__init__(self, x, ..., setting=default)``. It is called once a fit,
    with the same variables on all rows where none is missing, and then any settings in the formula.
    """

    def __init__(self, *variables: Any) -> None:
        """Learn nothing."""

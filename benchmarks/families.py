"""Families of workloads: one job at several sizes, or the methods of one fit."""

from collections.abc import Callable
from typing import NamedTuple

from cohorts import subjects
from harness import Workload

SIZES, THREE_SIZES = (300, 20_000), (300, 3_000, 30_000)


class Fitter(NamedTuple):
    """The same fit of the frame `d`, by us and as R code; `data(n, seed)` draws such a frame."""

    ours: Callable
    r: str = "NULL"
    data: Callable = subjects
    r_packages: tuple[str, ...] = ()


def sized(name, data, ours, r=None, sizes=SIZES, **options):
    return [Workload(f"{name}, {n:,} rows", lambda n=n: data(n), ours, r, **options) for n in sizes]


def methods_of(group, fitter):
    """What makes the workloads of one method; `new_rows(n)` sizes the frame `new`, if it takes one.

    `with_fit` times the fit too, for a method whose work one side does while fitting.
    """

    def workloads(name, ours, r=None, new_rows=None, sizes=SIZES, tolerance=1e-5, with_fit=False):
        def data(n):
            return {"d": fitter.data(n)} | ({"new": fitter.data(new_rows(n), seed=2)} if new_rows else {})

        if with_fit:
            job = {"ours": lambda d: ours(fitter.ours(d)), "r": f"fit <- {{{fitter.r}}}; {r}"}
        else:
            job = {"ours": lambda fit, d, **new: ours(fit, **new), "r": r}
            job |= {"before": lambda d, **new: fitter.ours(d), "r_before": fitter.r}
        return [
            Workload(
                f"{group}: {name.format(rows=new_rows and new_rows(n))}, {n:,} rows",
                lambda n=n: data(n),
                tolerance=tolerance,
                r_packages=fitter.r_packages,
                **job,
            )
            for n in sizes
        ]

    return workloads


def unmatched(of, name, method, new_rows=None, sizes=THREE_SIZES):
    """A method that R lacks: the sizes show how its time grows."""
    return of(name, lambda *fit, **new: method(*fit, **new) is None, new_rows=new_rows, sizes=sizes)

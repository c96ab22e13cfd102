"""Choosing the form of each predictor's effect, after Goerdten, Carrière and Muniz-Terrera (2020).

Each predictor alone climbs a ladder of four nested models. All are then fitted together, and splines
are shrunk for as long as the likelihood allows::

            NPHNLL  b(t) r(x)
           /      \\
    b(t) x  NPH  NLL  r(x)
           \\      /
              CM  b x
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from survformula.analysis.effect_forms import CUBIC, Form, Spline
from survformula.analysis.effect_search import OpenPredictor, Search, nested_test, open_search
from survformula.analysis.inference import Test, normal_p
from survformula.engine.linalg import quadratic_forms
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.models.fitted import Fitted

MODELS = ("CM", "NPH", "NLL", "NPHNLL")
COMPARISONS = (("NPH", "CM"), ("NLL", "CM"), ("NPHNLL", "NLL"), ("NPHNLL", "NPH"))


@dataclass(frozen=True, eq=False)
class Ladder:
    """One predictor alone: the models that could be fitted, their tests, and the choice."""

    form: Form
    aic: dict[str, float]
    tests: dict[tuple[str, str], Test]


@dataclass(frozen=True, eq=False)
class Step:
    """An attempt to shrink a spline, along ``"x"`` or ``"time"``. Only nested models have a `test`."""

    variable: str
    axis: str
    before: Spline
    after: Spline
    test: Test | None
    aic_change: float
    kept: bool


@dataclass(frozen=True, eq=False)
class Selection:
    """`request` is what was asked for, and `fitted` the joint model of the final `forms`."""

    request: Request
    baseline: str | None
    ladders: list[Ladder]
    steps: list[Step]
    forms: list[Form]
    fitted: Fitted


def _choice(aic: dict[str, float], tests: dict[tuple[str, str], Test], alpha: float) -> str:
    def beats(larger: str, smaller: str) -> bool:
        return (larger, smaller) in tests and tests[larger, smaller].p < alpha

    varies, bends = beats("NPHNLL", "NLL"), beats("NPHNLL", "NPH")
    if varies and bends:
        return "NPHNLL"
    candidates = ["NPH"] if varies else ["NLL"] if bends else ["NPH", "NLL"]
    return min((one for one in candidates if beats(one, "CM")), key=aic.__getitem__, default="CM")


def _climb(search: Search, predictor: OpenPredictor, alpha: float) -> Ladder:
    forms, fits = dict[str, Form](), dict[str, Fitted]()

    def keep_best(candidates: Iterable[Form]) -> None:
        for form in candidates:
            fitted = search.alone(form)
            if form.model != "CM" and not fitted.estimate.converged:
                continue  # its likelihood is no maximum, and tests nothing
            if form.model not in fits or fitted.aic < fits[form.model].aic:
                forms[form.model], fits[form.model] = form, fitted

    keep_best([Form(predictor.label)])
    keep_best(Form(predictor.label, in_time=spline) for spline in search.time_splines)
    keep_best(Form(predictor.label, in_x=spline) for spline in predictor.splines)
    for degree in range(CUBIC, 0, -1):  # as when one group's follow-up ends before the last knot
        if "NPH" not in fits and any(degree < spline.size for spline in search.time_splines):
            keep_best([Form(predictor.label, in_time=Spline(degree))])
    if "NPH" in forms and "NLL" in forms:
        keep_best([replace(forms["NLL"], in_time=forms["NPH"].in_time)])
    aic = {model: fitted.aic for model, fitted in fits.items()}
    tests = {(a, b): nested_test(fits[a], fits[b]) for a, b in COMPARISONS if a in fits}
    return Ladder(forms[_choice(aic, tests, alpha)], aic, tests)


def _weak_coefficients(fitted: Fitted, form: Form, alpha: float) -> dict[str, int]:
    """For each spline of the form, how many of its coefficients have a Wald p above `alpha`."""
    if form.model == "CM":
        return {}
    labels = [term.label for term in fitted.design.terms]
    run = fitted.run_of(labels.index(parse_expression(form.term).label))
    coef, covariance = fitted.estimate.coef[run], fitted.estimate.covariance[run, run]
    contrasts = {"x" if form.model == "NLL" else "time": np.eye(len(coef))}
    if form.model == "NPHNLL":
        # The coefficients of each factor of the product, when those of the other have length 1.
        left, _, right = np.linalg.svd(coef.reshape(form.in_x.size, -1))
        contrasts = {
            "x": np.kron(np.eye(len(left)), right[:1]),
            "time": np.kron(left[:, :1].T, np.eye(len(right))),
        }
    with np.errstate(all="ignore"):
        z = {
            axis: rows @ coef / np.sqrt(quadratic_forms(rows, covariance)) for axis, rows in contrasts.items()
        }
    return {axis: int(np.count_nonzero(~(normal_p(values) <= alpha))) for axis, values in z.items()}


def _shrunk(spline: Spline, offered: list[Spline]) -> Spline:
    """With a knot fewer, or else a degree."""
    if len(spline.knots) == 2 and len(offered[0].knots) == 1:
        return offered[0]
    return Spline(CUBIC, spline.knots[1:]) if spline.knots else Spline(spline.degree - 1)


def _eliminate(search: Search, forms: list[Form], alpha: float) -> tuple[list[Form], list[Step], Fitted]:
    """Shrink the spline with most weak coefficients, until each has at most one or has resisted."""
    fitted, steps, resisted = search.together(forms), list[Step](), set[tuple[int, str]]()
    while True:
        weak = {
            (j, axis): count
            for j, form in enumerate(forms)
            for axis, count in _weak_coefficients(fitted, form, alpha).items()
            if count > 1 and (j, axis) not in resisted
        }
        if not weak:
            return forms, steps, fitted
        j, axis = max(weak, key=weak.__getitem__)
        form, in_x = forms[j], axis == "x"
        before = form.in_x if in_x else form.in_time
        after = _shrunk(before, search.predictors[j].splines if in_x else search.time_splines)
        trial = [
            *forms[:j],
            replace(form, in_x=after) if in_x else replace(form, in_time=after),
            *forms[j + 1 :],
        ]
        smaller = search.together(trial, fitted)
        test = nested_test(fitted, smaller) if set(after.knots) <= set(before.knots) else None
        kept = smaller.aic <= fitted.aic if test is None else not test.p < alpha
        if not (fitted.estimate.converged and smaller.estimate.converged):
            test, kept = None, not fitted.estimate.converged
        steps.append(Step(form.variable, axis, before, after, test, smaller.aic - fitted.aic, kept))
        if kept:
            forms, fitted = trial, smaller
        else:
            resisted.add((j, axis))


def select(request: Request, likelihood: str | None, alpha: float, eliminate: bool) -> Selection:
    """Without warnings about the estimates."""
    search = open_search(request, likelihood)
    ladders = [_climb(search, predictor, alpha) for predictor in search.predictors]
    forms, steps = [ladder.form for ladder in ladders], list[Step]()
    if eliminate:
        forms, steps, fitted = _eliminate(search, forms, alpha)
    # The last fit starts afresh, so that it is the one that its formula gives.
    if not eliminate or any(step.kept for step in steps):
        fitted = search.together(forms)
    return Selection(request, search.baseline, ladders, steps, forms, fitted)

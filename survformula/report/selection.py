"""The printout of `select_effects`."""

from collections.abc import Mapping

from survformula.analysis.inference import Test
from survformula.analysis.selection import COMPARISONS, Selection, Step
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.tables import TextTable


def _p(test: Test | None) -> str:
    if test is None or not test.df > 0:
        return ""
    return "<0.001" if test.p < 0.001 else f"{test.p:.3f}"


def _step_cells(step: Step) -> list[str]:
    sizes = [step.axis, str(step.before), str(step.after)]
    return [*sizes, _p(step.test), f"{step.aic_change:+.2f}", "yes" if step.kept else "no"]


def selection_document(selection: Selection, call: Mapping[str, str], final: Mapping[str, str]) -> Document:
    """`final` holds the arguments of the fitter that gives the chosen model."""
    model, steps = selection.fitted.model, selection.steps
    likelihood = "partial" if selection.baseline is None else "full"
    cells = [
        [*(_p(ladder.tests.get(pair)) for pair in COMPARISONS), ladder.form.model, form.model]
        for ladder, form in zip(selection.ladders, selection.forms, strict=True)
    ]
    headings = [*(f"{larger}/{smaller}" for larger, smaller in COMPARISONS), "alone", "model"]
    document = Document(*call_lines("select_effects", call), "")
    document.add(f"  n= {model.n}, number of events= {model.nevent}")
    document.add(*missing_lines(model.design.sample.n_missing), "")
    document.add(f"Each predictor alone: p-values of likelihood-ratio tests ({likelihood} likelihood)")
    document.add(TextTable([form.variable for form in selection.forms], headings, cells))
    document.add("CM: constant and linear; NPH: varies in time; NLL: not linear; NPHNLL: both", "")
    if steps:
        headings = ["spline in", "from", "to", "p", "AIC", "shrunk"]
        table = TextTable([step.variable for step in steps], headings, [*map(_step_cells, steps)])
        document.add("Backward elimination in the joint model", table, "")
    pieces = final["formula"].replace("\\", "\\\\").replace('"', '\\"').split(" + ")
    lines = [f'    "{pieces[0]}"', *(f'    " + {piece}"' for piece in pieces[1:])]
    lines[-1] += ","
    others = [f"    {name}={text}," for name, text in final.items() if name != "formula"]
    return document.add("The chosen model", f"sf.{model.name}(", *lines, *others, ")")

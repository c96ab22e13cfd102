"""Survival analysis in Python, written as R formulas."""

from importlib import import_module
from typing import Any

_HOMES = {
    "errors": "SurvFormulaError FormulaError DataError ArgumentError SurvFormulaWarning",
    "api.fitters": "coxph pem pamm gcm model_matrix",
    "api.clogit": "clogit",
    "api.fit": "Fit",
    "api.survreg": "survreg",
    "api.survfit": "survfit basehaz",
    "api.survdiff": "survdiff",
    "api.diagnostics": "cox_zph anova drop1",
    "api.scores": "concordance auc brier validate plot_calibration",
    "api.selection": "select_effects",
    "api.composition": "composition",
    "api.logratios": "ilr ilr_inverse alr clr closure lr_em mult_repl",
    "api.coxnet": "coxnet cv_coxnet",
    "api.signature": "coda_coxnet",
    "api.ped": "as_ped int_info make_newdata gg_laglead",
    "api.ped_predictions": "add_hazard add_cumu_hazard add_surv_prob add_term add_cif",
    "api.reshape": "surv_split tmerge finegray",
    "simulation": "simulate cumulative_effect",
    "terms.interface": "Term Columns",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"survformula.{home}"), name)
    if name in ("datasets", "transforms"):
        return import_module(f"survformula.{name}")
    raise AttributeError(name)

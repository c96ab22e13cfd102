"""What to tell someone who passes an argument of R's that we do not take."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from survformula.api.argument_kinds import argument_checker
from survformula.errors import ArgumentError, suggestion

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Each key lists arguments. "function:argument" is advice for one function, and comes before the general.
_ADVICE = {
    "na_action": (
        "Rows with a missing value are always dropped and counted. Residuals and predictions lie on the "
        'data\'s index, so data["r"] = fit.residuals() pads them as na.exclude does.'
    ),
    "model x y": "A fit always keeps its data, and fit.model_matrix() gives the design. Drop it.",
    "init": "A fit finds its own start, so drop it. To hold a coefficient at b, write offset(b * x).",
    "control iter_max outer_max maxiter maxit thresh eps toler_chol toler_inf": (
        "A fit runs until it converges, and warns if it cannot, so drop it. To hold a coefficient at b, "
        "write offset(b * x)."
    ),
    "singular_ok": "An aliased coefficient is always NaN, with a warning. Drop it.",
    "nocenter": 'Choose the centre when predicting, as in predict(reference="zero").',
    "coxph:istate coxph:statedata": "Each subject starts in (s0). Follow its states with id=.",
    "offset": "Write it in the formula, as + offset(...).",
    "pamm:family pem:family coxnet:family cv_coxnet:family": "The fitter sets the likelihood. Drop it.",
    "pamm:method pem:method": "Smoothness is always chosen by REML. Drop it.",
    "cv_coxnet:type_measure": 'Use measure="deviance" or "C".',
    "survfit:type": 'Use stype=2 for "fleming-harrington", and add ctype=2 for "fh2".',
    "survfit:error": "Errors are Greenwood's, or the jackknife's with robust=True.",
    "survfit:individual": "Use id= to join the rows of newdata into paths.",
    "survfit:etype": "Make the event a factor whose first level is censoring.",
    "survfit:p0": "Use istate= to give each subject's first state.",
    "survfit:censor": "Curves keep their censoring times, and summary() leaves them out. Drop it.",
    "survfit:influence": "Influence values are not kept. restricted_mean() gives the error of an area.",
    "summary:rmean": "Use restricted_mean(limit).",
    "summary:data_frame": "The summary is a frame already. Drop it.",
    "digits": "Printouts have R's default digits. Round the frame that holds the numbers instead.",
    "confint:parm": "Pick rows of the result, as in fit.confint().loc[names].",
    "tidy:conf_int quantile:conf_int": "The limits are always given. Drop it.",
    "plot:cumhaz": 'Use fun="cumhaz".',
    "plot:log": 'Use fun="log".',
    "plot:noplot": "Name the states to draw, as in plot(states=[...]).",
    "plot:xmax plot:xmin": "Use xlim=(low, high).",
    "plot:xlab plot:ylab plot:main plot:ylim plot:ymin": (
        "plot() returns matplotlib axes: use ax.set(xlabel=, ylabel=, title=, ylim=)."
    ),
    "plot:lwd": "Set it on the axes' lines, as in plt.setp(ax.lines, linewidth=2).",
}
_BY_ARGUMENT = {name: advice for names, advice in _ADVICE.items() for name in names.split()}
_ONLY_OF_FITTERS = ("model", "x", "y")


def _refusal(function: str, name: str, known: Collection[str]) -> ArgumentError:
    spelt = name.replace(".", "_")
    advice = _BY_ARGUMENT.get(f"{function}:{spelt}")
    if spelt not in known and ("formula" in known or spelt not in _ONLY_OF_FITTERS):
        advice = advice or _BY_ARGUMENT.get(spelt)
    advice = advice or f"{suggestion(spelt, known)} It takes {', '.join(known) or 'none'}.".strip()
    return ArgumentError(f"{function}() has no argument {name}. {advice}")


def explaining(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Answer an unknown keyword with what to do instead, in place of Python's TypeError."""
    parameters = signature(function).parameters.values()
    known = {one.name: None for one in parameters if one.name != "self" and one.kind != one.VAR_POSITIONAL}
    check_kinds = argument_checker(list(parameters))

    @wraps(function)
    def checked(*args: Any, **keywords: Any) -> Result:
        for name in keywords:
            if name not in known:
                raise _refusal(function.__name__, name, known)
        check_kinds(args, keywords)
        return function(*args, **keywords)

    return checked

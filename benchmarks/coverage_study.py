"""How often 95% intervals hold the truth, and how often tests at 5% reject a true null.

    python benchmarks/coverage_study.py [--replicates N] [--rows N] [--intervals N] [--jobs N] [STUDY ...]

Each study simulates one term's effect beside a plain covariate, in continuous time, and fits the same
data by coxph and pem. The output is the Markdown of docs/coverage.md's tables.
(A file called coverage.py here would hide the package of that name from numba.)
"""

import argparse
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import survformula as sf

END = 5
TIMES = np.linspace(0.5, 4.5, 9)
XS = np.linspace(-1.2, 1.2, 8)
GRID = np.linspace(0, 1, 41)
FREQUENCIES = (np.arange(1, 21) - 0.5) * np.pi
COMPONENTS = np.sqrt(2) * np.sin(np.outer(FREQUENCIES, GRID))
EXPOSURE_TIMES = np.arange(0, END, 0.5)


def fading(t):
    return 0.7 - 0.15 * t


def bent(x):
    return 0.8 * x + 0.4 * x**2


def wave(x):
    return 0.6 * np.sin(1.5 * x)


def weight(latency):
    return 0.6 * (1 - latency / END) ** 2


def summary_p(row):
    return lambda fit: fit.summary().term_tests["p"].iloc[row]


def smooth_p(fit):
    return fit.summary().smooths["p-value"].iloc[0]


def drop1_p(fit):
    return sf.drop1(fit)["p"].iloc[-1]


@dataclass(frozen=True)
class Study:
    """`log_hazard(t, data)` is the term's effect, and `truth` its value where `points` asks.

    `tests` are judged on data without the effect, and the test of variation on data with `constant`.
    A `centred` effect has mean 0 over the rows, which for pem are the split rows.
    """

    term: str
    log_hazard: Callable
    truth: Sequence[float]
    points: dict = field(default_factory=dict)
    tests: dict = field(default_factory=lambda: {"summary": summary_p(0)})
    constant: Callable | None = None
    weight: Callable | None = None
    centred: bool = False
    note: str = ""


def functional(term):
    beta = 0.8 * COMPONENTS[0] + 2 * COMPONENTS[1]
    return Study(term, lambda t, d: 0.8 * d.xi1 + 2 * d.xi2, beta[4::4], {"at": GRID[4::4]})


def smooth(curve, note, tests):
    return Study("s(x)", lambda t, d: curve(d.x), curve(XS), {"at": XS}, tests, centred=True, note=note)


STUDIES = {
    "ilr": Study(
        "ilr(a, b, c)",
        lambda t, d: 0.4 * np.log(d.a / np.sqrt(d.b * d.c)) - 0.3 * np.log(d.b / d.c),
        [0.4 * np.sqrt(3 / 2), -0.3 * np.sqrt(2)],
    ),
    "tv": Study(
        "tv(x)",
        lambda t, d: fading(t) * d.x,
        fading(TIMES),
        {"time": TIMES},
        constant=lambda t, d: 0.5 * d.x,
    ),
    "product": Study(
        "tv(bs(x), df = 2, rank = 1)",
        lambda t, d: fading(t) * bent(d.x),
        np.outer(bent(XS[[0, 2, 5, 7]]), fading(TIMES[::2])).ravel(),
        {"at": XS[[0, 2, 5, 7]], "ref": 0, "time": TIMES[::2]},
        {"summary": summary_p(0), "drop1": drop1_p},
        constant=lambda t, d: 0.5 * bent(d.x),
    ),
    "ns": Study("ns(x, df = 4)", lambda t, d: wave(d.x), wave(XS), {"at": XS, "ref": 0}, {"drop1": drop1_p}),
    "s": smooth(wave, ", nearly straight", {"summary": smooth_p}),
    "fpc": functional("fpc(X, m = 3)"),
    "fpc-aic": functional('fpc(X, m = "aic")'),
    "vc": Study(
        "vc(x, by = w)",
        lambda t, d: (0.2 + 0.3 * d.w**2) * d.x,
        0.2 + 0.3 * XS**2,
        {"at": XS},
        constant=lambda t, d: 0.5 * d.x,
    ),
    "cumulative": Study(
        'cumulative(latency(tz), z, tz_var = "tz")',
        lambda t, d: 0,
        weight(TIMES - 0.25),
        {"at": TIMES - 0.25},
        {"summary": smooth_p},
        weight=weight,
    ),
    "s-curved": smooth(lambda x: 0.6 * np.cos(2 * x), ", clearly curved", {}),
}


def covariates(n, rng):
    scores = rng.normal(size=(n, len(FREQUENCIES))) / FREQUENCIES
    columns = {name: rng.uniform(-1.5, 1.5, n) for name in "wx"}
    columns |= {name: rng.lognormal(0, 0.6, n) for name in "abc"}
    columns |= {"xi1": scores[:, 0], "xi2": scores[:, 1], "X": list(scores @ COMPONENTS)}
    doses = {"id": np.repeat(range(n), len(EXPOSURE_TIMES)), "tz": np.tile(EXPOSURE_TIMES, n)}
    return pd.DataFrame({"id": range(n), **columns}), pd.DataFrame(doses).assign(
        z=rng.normal(size=n * len(EXPOSURE_TIMES))
    )


def replicate(name, number, rows, intervals):
    """One draw's outcomes, as (model, measure, point, whether it covered or rejected)."""
    study, rng = STUDIES[name], np.random.default_rng([list(STUDIES).index(name), number])
    people, doses = covariates(rows, rng)
    cuts = np.linspace(0, END, intervals + 1)
    warnings.simplefilter("ignore", sf.SurvFormulaWarning)

    def fits(effect, weight=None):
        past = {"cumulative": sf.cumulative_effect(doses, weight=weight), "id": "id"} if weight else {}
        drawn = sf.simulate(
            lambda t, d: -1.5 + 0.3 * d.w + effect(t, d),
            people,
            max_time=END,
            censoring=0.15,
            seed=rng,
            **past,
        )
        formula = f"Surv(time, status) ~ w + {study.term}"
        data = {"data": [drawn, doses], "id": "id"} if study.weight else {"data": drawn}
        yield "coxph", sf.coxph(formula, **data), None
        yield "pem", sf.pem(formula, **data, cut=cuts), cuts.searchsorted(drawn["time"])

    found = []
    for model, fit, counts in fits(study.log_hazard, study.weight):
        centre = np.average(study.log_hazard(0, people), weights=counts) if study.centred else 0
        truth = np.asarray(study.truth) - centre
        each, band = (fit.effect(study.term, **study.points, simultaneous=whole) for whole in (False, True))
        found += [(model, "interval", *one) for one in enumerate(covers(each, truth))]
        found.append((model, "band", 0, covers(band, truth).all()))
    for model, fit, _ in fits(lambda t, d: 0) if study.tests else ():
        found += [(model, f"no effect ({test})", 0, p(fit) < 0.05) for test, p in study.tests.items()]
    for model, fit, _ in fits(study.constant) if study.constant else ():
        found.append((model, "does not vary (summary)", 0, summary_p(1)(fit) < 0.05))
    return found


def covers(effect, truth):
    return (effect["lower"] <= truth) & (truth <= effect["upper"])


def table_rows(name, outcomes):
    """The study's lines in the table of coverage and in that of size."""
    frame = pd.DataFrame(outcomes, columns=["model", "measure", "point", "hit"])
    rates = 100 * frame.groupby(["model", "measure", "point"], sort=False)["hit"].mean().unstack("model")
    label, points = f"`{STUDIES[name].term}`{STUDIES[name].note}", rates.loc["interval"]
    cells = [
        f"{points[model].mean():.1f} | {points[model].min():.1f} | {rates.loc['band', model].item():.1f}"
        for model in ("coxph", "pem")
    ]
    tests = rates.drop(["interval", "band"], level="measure").droplevel("point")
    sizes = [f"| {label} | {test} | {row.coxph:.1f} | {row.pem:.1f} |" for test, row in tests.iterrows()]
    return f"| {label} | {' | '.join(cells)} |", sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; by default all")
    for option, default in {"replicates": 500, "rows": 500, "intervals": 20, "jobs": 1}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"there is no study {', '.join(unknown)}")
    print("| term | coxph: mean | worst | band | pem: mean | worst | band |\n" + "|---" * 7 + "|")
    sizes = []
    for name in options.studies or STUDIES:
        draws = Parallel(options.jobs)(
            delayed(replicate)(name, number, options.rows, options.intervals)
            for number in range(options.replicates)
        )
        coverage, tests = table_rows(name, [outcome for draw in draws for outcome in draw])
        print(coverage, flush=True)
        sizes += tests
    print("\n| term | null | coxph | pem |\n" + "|---" * 4 + "|", *sizes, sep="\n")


if __name__ == "__main__":
    main()

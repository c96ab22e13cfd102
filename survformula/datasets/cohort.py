"""A simulated cohort with an effect of every kind."""

from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.bases.checks import whole_number
from survformula.simulation import cumulative_effect, random_generator, simulate

MAX_SUBJECTS = 10_000_000
_PARTS = ["S", "SB", "LIPA", "MVPA"]
_CONTRAST = np.array([0.2, 0.6, -0.3, -0.5])
_GRID = np.linspace(0, 1, 30)
_FREQUENCIES = (np.arange(1, 7) - 0.5) * np.pi
_EXPOSURE_TIMES = np.arange(10)


def simulated_cohort(n: int = 600, seed: Any = 1) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate a cohort followed for up to 10 years, of whom 15% drop out.

    The log-hazard at time t is the sum of:

    - a constant baseline, -3.6;
    - time use: 0.2 log S + 0.6 log SB - 0.3 log LIPA - 0.5 log MVPA, less its value at
      (480, 570, 360, 30) minutes;
    - a fading effect of age: 0.08 exp(-t / 4) (age - 65);
    - a U-shaped effect of body mass index: 0.015 (bmi - 26)^2;
    - the integral of X(s) b(s) over [0, 1], with b = 0.8 f1 + 2 f2, where
      fj(s) = sqrt(2) sin((j - 0.5) pi s) are the principal components of X;
    - an effect of the cognitive score that grows with age: (0.4 + 0.025 (age - 65)) adas;
    - past exposure: the sum over tz <= t of w(t - tz) z(tz), with w(l) = 0.5 (1 - l / 10)^3.

    Parameters
    ----------
    n : int
        The number of subjects.
    seed : int or numpy.random.Generator
        The same seed gives the same cohort.

    Returns
    -------
    subjects : pandas.DataFrame
        ``id``; the time ``t`` and the event indicator ``d``; the minutes a day of sleep ``S``,
        sitting ``SB``, light activity ``LIPA`` and harder activity ``MVPA``; ``age``; ``bmi``; the
        standardised score ``adas``; and ``X``, whose cells are curves at 30 equally spaced points.
    exposures : pandas.DataFrame
        ``id``, ``tz`` = 0, ..., 9 and the dose ``z``, for every subject whether still followed or not.
    """
    n, rng = whole_number("n", n, 1, MAX_SUBJECTS), random_generator(seed)
    centre = np.array([480, 570, 360, 30])
    shifts = rng.normal(size=(n, 4)) * [0.15, 0.25, 0.3, 0.7]
    minutes = centre * np.exp(shifts)
    minutes *= 1440 / minutes.sum(axis=1, keepdims=True)
    scores = rng.normal(size=(n, len(_FREQUENCIES))) / _FREQUENCIES
    subjects = pd.DataFrame(
        {
            "id": np.arange(1, n + 1),
            **dict(zip(_PARTS, minutes.T, strict=True)),
            "age": rng.uniform(50, 80, n).round(1),
            "bmi": (26 * np.exp(rng.normal(0, 0.15, n))).round(1),
            "adas": rng.normal(size=n).round(2),
        }
    )
    exposures = pd.DataFrame(
        {
            "id": np.repeat(subjects["id"].to_numpy(), len(_EXPOSURE_TIMES)),
            "tz": np.tile(_EXPOSURE_TIMES, n),
            "z": rng.exponential(0.8, n * len(_EXPOSURE_TIMES)).round(2),
        }
    )
    age, bmi, adas = (subjects[name].to_numpy() for name in ("age", "bmi", "adas"))
    fixed = -3.6 + shifts @ _CONTRAST + 0.015 * (bmi - 26) ** 2 + scores[:, :2] @ [0.8, 2]
    fixed += (0.4 + 0.025 * (age - 65)) * adas

    def log_hazard(t: Floats, _: Any) -> Floats:
        return fixed + 0.08 * np.exp(-t / 4) * (age - 65)

    past = cumulative_effect(exposures, weight=lambda latency: 0.5 * (1 - latency / 10) ** 3)
    drawn = simulate(log_hazard, subjects, max_time=10, censoring=0.15, cumulative=past, id="id", seed=rng)
    subjects.insert(1, "t", drawn["time"])
    subjects.insert(2, "d", drawn["status"])
    subjects["X"] = list(scores @ (np.sqrt(2) * np.sin(np.outer(_FREQUENCIES, _GRID))))
    return subjects, exposures

"""Simulated data that several workloads share."""

import numpy as np
import pandas as pd

import survformula as sf


def names(p):
    return [f"x{j + 1}" for j in range(p)]


def formula(p, extra="", response="Surv(time, status)"):
    return f"{response} ~ {' + '.join(names(p))}{extra}"


def cohort(n, p, days=False, events=0.6, seed=1):
    """Normal covariates x1 to xp with small effects; ten years of follow-up, in years or whole days."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.normal(size=n) for name in names(p)})
    data["lp"] = data.to_numpy() @ (0.6 / np.sqrt(p) * np.cos(np.arange(p)))
    rate = -np.log1p(-events / 0.85) / 9
    data = sf.simulate(f"lp + log({rate})", data, max_time=10, censoring=0.2, seed=seed).drop(columns="lp")
    if days:
        data["time"] = np.ceil(data["time"] * 365)
    return data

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


def subjects(n, seed=1):
    """Six covariates, three arms and an id; times in days."""
    data = cohort(n, 6, days=True, seed=seed)
    data["arm"] = pd.Categorical.from_codes(np.random.default_rng(seed).integers(3, size=n), list("abc"))
    return data.assign(id=np.arange(n))


def causes(n, seed=1):
    """Times in days, and two causes whose shares depend on x1."""
    data, rng = cohort(n, 5, days=True, seed=seed), np.random.default_rng(3)
    second = rng.logistic(size=n) < 0.5 + data["x1"] / 2
    event = pd.Categorical.from_codes(data.pop("status") * (1 + second), ["censor", "relapse", "death"])
    return data.assign(
        event=event, id=np.arange(n), arm=pd.Categorical.from_codes(np.arange(n) % 2, ["a", "b"])
    )


def groups(n, count):
    """A factor that deals the rows out evenly."""
    codes = np.random.default_rng(3).permutation(n) % count
    return pd.Categorical.from_codes(codes, [f"g{j}" for j in range(count)])


def time_use(n, seed=1):
    return sf.datasets.simulated_cohort(n, seed=seed)[0]

# %% [markdown]
# # Functional and varying-coefficient effects
#
# Kong, Tian, Wang and Tang (2026) add two things to a Cox model: a curve X(s) for each subject, and
# coefficients that change with a variable U.
#
#     log h(t) = log h₀(t) + Vᵀθ + Z1 a1(U) + Z2 a2(U) + ∫ X(s) β(s) ds
#
# In a formula those are `fpc(X)` and `vc(Z, by = U)`. This page reruns the paper's simulation, and then
# fits a model of the shape of its application. **All the data here is simulated.**
#
# The environment variable `REPLICATES` sets the number of replicates. The default is small, to be quick,
# so its tables are rough; 100 gives stable ones.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import survformula as sf

REPLICATES = int(os.environ.get("REPLICATES", "10"))
pd.set_option("display.precision", 3, "display.width", 120, "display.max_columns", 20)

# %% [markdown]
# ## The simulation
#
# The paper fixes the baseline at 1, θ, a1 and a2, the components of X and their variances, and β, whose
# coefficients on the first two components are η = (1, 3). The rest is our choice: V and Z are standard
# normal, U is uniform, a curve has 50 components and 101 points, and censoring is exponential.

# %%
theta, eta = np.array([1, 0.15, 0.35]), np.array([1, 3])
grid = np.linspace(0, 1, 101)
frequencies = (np.arange(1, 51) - 0.5) * np.pi
components = np.sqrt(2) * np.sin(np.outer(frequencies, grid))
true_curves = {"Z1": lambda u: 2 * np.cos(2 * np.pi * u), "Z2": lambda u: -2 + (3 - u) ** 3 / 5}


def draw(n, censoring, rng):
    people = pd.DataFrame(rng.normal(size=(n, 5)), columns=["V1", "V2", "V3", "Z1", "Z2"])
    scores, u = rng.normal(size=(n, 50)) / frequencies, rng.uniform(size=n)
    lp = people[["V1", "V2", "V3"]] @ theta + scores[:, :2] @ eta
    lp += sum(people[z] * curve(u) for z, curve in true_curves.items())
    people = people.assign(U=u, X=list(scores @ components), lp=lp)
    return sf.simulate("lp", people, max_time=np.inf, censoring=censoring, seed=rng)


# %% [markdown]
# Each data set is fitted twice: with the varying coefficients, and with constant ones. The sign of a
# principal component is arbitrary, so we turn each to agree with the true one before comparing η.

# %%
formulas = {
    "varying": "Surv(time, status) ~ V1 + V2 + V3 + fpc(X, m = 2) + vc(Z1, by = U) + vc(Z2, by = U)",
    "constant": "Surv(time, status) ~ V1 + V2 + V3 + fpc(X, m = 2) + Z1 + Z2",
}
names, truth = ["θ1", "θ2", "θ3", "η1", "η2"], np.concatenate([theta, eta])


def signs(data):
    """Whether each fitted score rises or falls with the true one."""
    fitted = sf.model_matrix("~ fpc(X, m = 2)", data).to_numpy()
    return np.sign((fitted * (np.stack(data["X"]) @ components[:2].T)).sum(axis=0))


def curve_of(fit, model, z):
    return fit.effect(z, at=grid)["estimate"].to_numpy() if model == "varying" else fit.coef[z] + 0 * grid


runs, rng = {}, np.random.default_rng(2026)
for n in (500, 1000, 2000):
    for percent in (10, 30, 50):
        for _ in range(REPLICATES):
            data = draw(n, percent / 100, rng)
            turn = np.concatenate([np.ones(3), signs(data)])
            for model, formula in formulas.items():
                fit = sf.coxph(formula, data)
                error, se = turn * fit.coef.to_numpy()[:5] - truth, fit.se.to_numpy()[:5]
                curves = [curve_of(fit, model, z) for z in true_curves]
                runs.setdefault((model, n, percent), []).append((error, se, curves))
runs = {key: [np.array(part) for part in zip(*found, strict=True)] for key, found in runs.items()}

# %% [markdown]
# ## Bias, error and coverage
#
# For a1 and a2, the bias is the integrated squared bias, and the error is the integrated mean squared error.

# %%
true_values = np.array([curve(grid) for curve in true_curves.values()])


def tabulate(model, of_coefficients, of_curves=None):
    rows = {}
    for (kind, n, percent), (errors, ses, curves) in runs.items():
        if kind == model:
            rows[n, percent] = dict(zip(names, of_coefficients(errors, ses), strict=True))
            if of_curves:
                rows[n, percent]["a1"], rows[n, percent]["a2"] = np.trapezoid(
                    of_curves(curves - true_values), grid
                )
    return pd.DataFrame(rows).T.rename_axis(["n", "censored %"]).round(3)


for model in formulas:
    print(f"Bias, {model} coefficients")
    print(tabulate(model, lambda e, se: e.mean(axis=0), lambda e: e.mean(axis=0) ** 2), end="\n\n")
    print(f"Root mean squared error, {model} coefficients")
    print(
        tabulate(model, lambda e, se: np.sqrt((e**2).mean(axis=0)), lambda e: (e**2).mean(axis=0)), end="\n\n"
    )
    print(f"Coverage of 95% intervals, {model} coefficients")
    print(tabulate(model, lambda e, se: (abs(e) < 1.96 * se).mean(axis=0)), end="\n\n")

# %% [markdown]
# With the right model, the errors shrink as the sample grows and rise with censoring. The intervals for η1
# cover too seldom, since they take the estimated components as known. Holding the coefficients constant
# about halves all the others, at every sample size.
#
# The paper's tables are headed "RASE", but their figures are too small for a root mean squared error: 450
# events allow η2 no standard error under about 0.22, and it prints 0.092. Compare them with the bias here.
#
# ## The true and estimated a(u)

# %%
_, axes = plt.subplots(2, 3, figsize=(11, 6), sharex=True, sharey="row", layout="constrained")
for column, n in enumerate((500, 1000, 2000)):
    axes[0, column].set_title(f"n = {n}, 30% censored")
    for row, ax in enumerate(axes[:, column]):
        curves = runs["varying", n, 30][2][:, row]
        ax.plot(grid, curves[:30].T, color="#0072B2", alpha=0.2, linewidth=0.7)
        ax.plot(grid, curves.mean(axis=0), color="#0072B2", label="mean estimate")
        ax.plot(grid, runs["constant", n, 30][2][:, row].mean(axis=0), color="#D55E00", label="held constant")
        ax.plot(grid, true_values[row], "k--", label="truth")
        ax.set(xlabel="u", ylabel=f"a{row + 1}(u)")
        ax.label_outer()
axes[1, 2].legend(frameon=False)
plt.show()

# %% [markdown]
# ## A model of the application's shape
#
# The application has 373 subjects, each with a curve on 2,000 points, and lets the effect of a cognitive
# score change with age. We simulate data of that shape, with three components that matter, and let AIC
# choose how many to keep.

# %%
n, fine = 373, np.linspace(0, 1, 2000)
shapes = np.sqrt(2) * np.cos(np.outer(np.arange(1, 31) * np.pi, fine))
scores = rng.normal(size=(n, 30)) / np.arange(1, 31) ** 0.9
people = pd.DataFrame(
    {
        "age": rng.uniform(55, 90, n),
        "sex": rng.choice(["Female", "Male"], n),
        "adas": rng.normal(size=n),
        "X": list(scores @ shapes + rng.normal(0, 0.1, (n, len(fine)))),
        "functional": scores[:, :3] @ [0.5, -0.7, 1.0],
    }
)
study = sf.simulate(
    "-2 + 0.02 * (age - 72) + (0.6 - 0.03 * (age - 72)) * adas + functional",
    people,
    max_time=5,
    censoring=0.15,
    seed=rng,
)
fit = sf.coxph('Surv(time, status) ~ sex + age + vc(adas, by = age, df = 4) + fpc(X, m = "aic")', study)
print(fit.summary())

# %% [markdown]
# Read the tests of whole terms, and the curves, rather than single coefficients of a basis. The test of
# `fpc()` is optimistic, since m was chosen on the same data. The bands below hold each whole curve.

# %%
_, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
fit.plot(["adas", "X"], ax=axes[:2], simultaneous=True)
fit.plot("X", components=True, ax=axes[2])
axes[0].plot([55, 90], 0.6 - 0.03 * (np.array([55, 90]) - 72), "k--", label="truth")
axes[1].plot(fine, [0.5, -0.7, 1.0] @ shapes[:3], "k--")
axes[0].legend(frameon=False)
plt.show()

# %% [markdown]
# # The generalized Cox model
#
# Goerdten, Carrière and Muniz-Terrera (2020) test each predictor for proportional hazards and
# log-linearity, relax what fails, and compare the result with the plain Cox model. We follow their
# steps on two breast cancer cohorts from R's survival package: the model is developed on the
# node-positive patients of the Rotterdam tumour bank, and validated on a trial of the German Breast
# Cancer Study Group. The outcome is recurrence or death, within the seven years that both cover.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import survformula as sf

rotterdam = sf.datasets.load("rotterdam").query("nodes > 0").copy()
years = np.where(rotterdam["recur"] == 1, rotterdam["rtime"], rotterdam["dtime"]) / 365.25
rotterdam["status"] = np.maximum(rotterdam["recur"], rotterdam["death"]) * (years <= 7)
rotterdam["years"] = np.minimum(years, 7)

gbsg = sf.datasets.load("gbsg")
gbsg["years"] = np.minimum(gbsg["rfstime"] / 365.25, 7)
gbsg["size"] = pd.cut(gbsg["size"], [0, 20, 50, np.inf], labels=["<=20", "20-50", ">50"], ordered=False)

# %% [markdown]
# ## The Cox model and its assumptions

# %%
formula = "Surv(years, status) ~ age + size + log(nodes) + log1p(pgr) + hormon"
cox = sf.coxph(formula, rotterdam)
print(cox)
print(sf.cox_zph(cox))

# %% [markdown]
# ## Choosing each predictor's form
#
# Each predictor alone climbs a ladder of four models. The chosen forms are then fitted together, and
# splines that the data do not support are shrunk.

# %%
selected = sf.select_effects(formula, rotterdam)
print(selected)

# %%
selected.fit.plot()
plt.show()

# %% [markdown]
# Progesterone receptors (`pgr`) protect early, and their effect fades over the years. The Cox model
# reports one average.

# %%
print(selected.fit.effect("pgr", time=[0.5, 2, 5]).round(3))
print(f"Cox: {cox.coef['log1p(pgr)']:.3f}")

# %% [markdown]
# A full likelihood cannot be held against a partial one, so the fair comparison is with the plain
# formula under the same baseline. It flatters the chosen model, which has been searched for.

# %%
plain = sf.gcm(formula, rotterdam, baseline=selected.baseline)
fits = {"plain": plain, "chosen": selected.fit}
print(pd.DataFrame({name: {"df": fit.df, "AIC": fit.aic} for name, fit in fits.items()}).round(1))

# %% [markdown]
# ## Internal validation
#
# The bootstrap repeats the whole selection, so its optimism includes that of the search. These few
# resamples keep the example quick; use several hundred, with `n_jobs=-1`, before reading the limits.

# %%
print(sf.validate(cox, B=20, times=[2, 5], seed=1, progress=False))
print(sf.validate(selected, B=5, times=[2, 5], seed=1, progress=False))

# %% [markdown]
# ## External validation
#
# On the German trial both models are held fixed, and its patients are resampled.

# %%
models = {"Cox": cox, "generalized": selected.fit}
tables = {
    name: sf.validate(fit, B=20, times=[2, 5], newdata=gbsg, seed=1, progress=False).table.drop("R2")
    for name, fit in models.items()
}
print(pd.concat(tables, axis=1).round(3))

# %%
_, ax = plt.subplots(figsize=(4.8, 4.6), layout="constrained")
for name, fit in models.items():
    sf.plot_calibration(fit, 5, newdata=gbsg, groups=5, label=name, ax=ax)
plt.show()

# %% [markdown]
# The generalized model describes the effects better, but predicts no better than the Cox model: their
# scores lie well within each other's limits. The paper, too, found little gain in C.

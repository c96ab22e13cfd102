# %% [markdown]
# # Effects and covariates that change over time
#
# `tumor`, from the R package pammtools, follows 776 patients after surgery. Complications of the
# operation should matter most soon after it, so their hazard ratio is unlikely to be constant.

# %%
import matplotlib.pyplot as plt
import numpy as np

import survformula as sf

tumor = sf.datasets.load("tumor")
cuts = np.concatenate([np.arange(0, 200, 20), np.arange(200, 3001, 100)])
constant = sf.pem("Surv(days, status) ~ complications + s(age) + metastases", tumor, cuts, "s(tend)")
print(constant)
constant.plot(["baseline", "age"])
plt.show()

# %% [markdown]
# ## A coefficient that is a curve
#
# `tv(smooth = TRUE)` lets the log hazard ratio bend as much as the data support.

# %%
varying = constant.update(". ~ . + tv(complications, smooth = TRUE)")
print(f"AIC: constant {constant.aic:.1f}, varying {varying.aic:.1f}")
print(varying.effect("complications", time=[20, 100, 400, 1000]).query("complications == 'yes'").round(2))
varying.plot("complications")
plt.show()

# %% [markdown]
# ## The same question in pammtools' style
#
# On split rows, a smooth of `tend` for each group gives each its own hazard. `make_newdata` lays out the
# profiles, and the `add_*` functions add predictions to them.

# %%
ped = sf.as_ped("Surv(days, status) ~ complications + age + metastases", tumor, cut=cuts)
fit = sf.pamm("ped_status ~ complications + s(tend, by = complications) + age + metastases", ped)
curves = (
    sf.make_newdata(ped, tend=cuts[1:], complications=["no", "yes"])
    .pipe(sf.add_hazard, fit)
    .pipe(sf.add_surv_prob, fit, ci_type="sim", nsim=1000)
)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for level, rows in curves.groupby("complications", observed=True):
    left.step(rows["tend"], rows["hazard"], label=level)
    left.fill_between(rows["tend"], rows["ci_lower"], rows["ci_upper"], step="pre", alpha=0.2)
    right.plot(rows["tend"], rows["surv_prob"])
    right.fill_between(rows["tend"], rows["surv_lower"], rows["surv_upper"], alpha=0.2)
left.set(xlabel="days", ylabel="hazard", yscale="log")
right.set(xlabel="days", ylabel="survival", ylim=(0, 1))
left.legend(title="complications")
plt.show()

# %% [markdown]
# A tensor product lets the whole curve in age change over time.

# %%
surface = sf.pamm("ped_status ~ te(tend, age) + complications + metastases", ped)
surface.plot("te(tend, age)")
plt.show()

# %% [markdown]
# ## A covariate that changes
#
# In the `pbc` trial, from the R package survival, the latest bilirubin says far more than the first.

# %%
pbc, visits = sf.datasets.load("pbc").head(312), sf.datasets.load("pbcseq")
first = sf.coxph("Surv(time, status == 2) ~ age + log(bili)", pbc)
latest = sf.coxph(
    'Surv(time, status == 2) ~ age + concurrent(log(bili), tz_var = "day")', [pbc, visits], id="id"
)
for name, model in ("first", first), ("latest", latest):
    print(f"{name:>6}: coefficient {model.coef['log(bili)']:.2f}, log partial likelihood {model.loglik:.1f}")

# %% [markdown]
# # A tour
#
# First a Cox model on real data, from a formula pasted from R. Then one formula with six kinds of
# term, on a simulated cohort, by two likelihoods.
#
# ## A formula from R
#
# `pbc` is the Mayo Clinic's trial in primary biliary cirrhosis, from R's survival package.

# %%
import numpy as np

import survformula as sf

pbc = sf.datasets.load("pbc")
fit = sf.coxph("Surv(time / 365.25, status == 2) ~ age + factor(edema) + log(bili) + log(protime)", pbc)
print(fit.summary())

# %% [markdown]
# The test of proportional hazards objects to prothrombin time, so let its effect vary. That effect
# is strong at first, and fades.

# %%
print(sf.cox_zph(fit))
varying = fit.update(". ~ . + tv(log(protime), df = 2)")
print(sf.anova(fit, varying))
print(varying.effect("protime", time=[1, 3, 6]).round(2))

# %% [markdown]
# Five- and ten-year survival of the first three patients:

# %%
print(varying.survival(pbc.head(3), [5, 10]).round(3))

# %% [markdown]
# ## Six kinds of term at once
#
# This cohort is simulated. Each subject has a day divided into four parts, a curve `X`, and a history
# of an exposure `z` in a second table.

# %%
subjects, exposures = sf.datasets.simulated_cohort()
sbp = "((LIPA, MVPA), (S, SB))"
formula = """Surv(t, d) ~ ilr(S, SB, LIPA, MVPA, sbp=sbp) + tv(age) + ns(bmi) + fpc(X, m=3)
    + vc(adas, by=age) + cumulative(latency(tz), z, tz_var="tz", knots=c(3, 6), boundary=c(0, 10))"""

cox = sf.coxph(formula, [subjects, exposures], id="id")
print(cox.summary())

# %% [markdown]
# The same formula by the Poisson likelihood of the piecewise-exponential model gives much the same
# effects: here, of each part of the day on the log scale, and of an exposure by how long ago it was.

# %%
poisson = sf.pem(formula, [subjects, exposures], cut=np.arange(11), id="id")
for name, one in {"coxph": cox, "pem": poisson}.items():
    print(f"\n{name}")
    print(sf.composition(one).contrast.round(2))
    print(one.effect("z", at=[1, 2, 4, 7]).round(2))

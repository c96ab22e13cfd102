# %% [markdown]
# # Nutrition as a cumulative effect
#
# `patient` and `daily`, from the R package pammtools, hold 2,000 patients in intensive care and the share
# of their prescribed calories that they received on each of twelve days. The hazard on one day may depend
# on all the days before. The data are observational, and a day without a record counts as no calories
# whatever the reason, so what follows describes an association and not the effect of a diet.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import survformula as sf

patient = sf.datasets.load("patient")
daily = sf.datasets.load("daily").assign(calories=lambda d: d["caloriesPercentage"] / 100)
print(daily[["CombinedID", "Study_Day", "calories"]].head(3))

# %% [markdown]
# ## A weight for each day that has passed
#
# Feeding may be withdrawn just before a death, so the window leaves out the last four days.
# `cumulative()` sums the calories inside it, weighted by a smooth function of how long ago they were given.


# %%
def window(t, tz):
    return t >= tz + 4


def fit_with(term):
    formula = f"Surv(survhosp, PatientDied) ~ Age + ApacheIIScore + {term}"
    return sf.pem(formula, [patient, daily], cut=range(31), baseline="s(tend)", id="CombinedID")


weighted = fit_with('cumulative(latency(Study_Day), calories, tz_var = "Study_Day", ll_fun = window)')
print(weighted)
weighted.plot(["baseline", "calories"])
plt.show()

# %% [markdown]
# ## One diet against another
#
# The weight belongs to a single day's calories. To compare two diets, give each as a history: here 90%
# of the prescription on every day, against 30%.

# %%
full, scant = (pd.DataFrame({"Study_Day": range(1, 13), "calories": share}) for share in (0.9, 0.3))
ratios = weighted.effect("calories", at=full, ref=scant, time=[6, 10, 15, 20, 30]).set_index("time")
print(np.exp(ratios[["estimate", "lower", "upper"]]).round(2))
weighted.plot("calories", at=full, ref=scant)
plt.show()

# %% [markdown]
# Survival takes histories too, as a table of subjects and a table of their records.

# %%
subjects = pd.DataFrame({"CombinedID": ["full", "scant"], "Age": 60, "ApacheIIScore": 22})
records = pd.concat([full.assign(CombinedID="full"), scant.assign(CombinedID="scant")])
print(weighted.survival([subjects.set_index("CombinedID", drop=False), records], [10, 20, 30]).round(3))

# %% [markdown]
# ## Letting the dose bend
#
# With `linear = FALSE` each day adds h(latency, calories), drawn here against no calories on that day.

# %%
bent = fit_with(
    'cumulative(latency(Study_Day), calories, tz_var = "Study_Day", ll_fun = window, linear = FALSE)'
)
print(f"AIC: linear in calories {weighted.aic:.1f}, surface {bent.aic:.1f}")
bent.plot("calories", at={"calories": np.linspace(0, 1.2, 30)})
plt.show()

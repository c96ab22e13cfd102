# %% [markdown]
# # From survival data to piecewise-exponential data
#
# If the hazard is constant within intervals, a survival model is a Poisson regression with a row for
# each subject and interval at risk. `as_ped` makes those rows. The data sets here come from the R
# packages pammtools (`tumor`, `patient`, `daily`) and survival (`pbc`, `pbcseq`).

# %%
import matplotlib.pyplot as plt
import numpy as np

import survformula as sf

tumor = sf.datasets.load("tumor")
print(tumor[["days", "status", "age", "sex"]].head(3))
ped = sf.as_ped("Surv(days, status) ~ age + sex", tumor, cut=[0, 200, 500, 1000, 4000])
print(ped[ped["id"] <= 3])

# %% [markdown]
# `tend` is always a cut, and `offset` is the log of the time really spent in the row. No death and no
# day of follow-up is lost, as long as the last cut lies beyond them.

# %%
print("deaths:", tumor["status"].sum(), ped["ped_status"].sum())
print("days:  ", tumor["days"].sum(), round(np.exp(ped["offset"]).sum()))
print(sf.int_info(ped))

# %% [markdown]
# Without `cut`, every event time is a cut, and the table grows with the square of the sample.
# `max_time` ends follow-up early.

# %%
for max_time in None, 365:
    rows = sf.as_ped("Surv(days, status) ~ .", tumor, max_time=max_time)
    print(f"max_time={max_time}: {len(rows):,} rows in {rows['interval'].nunique()} intervals")

# %% [markdown]
# ## Values that change: `concurrent()`
#
# The patients of the `pbc` trial had their bilirubin measured at each visit. Each row takes the latest
# value, so every visit of any patient becomes a cut. Two patients keep the table short.

# %%
pbc = sf.datasets.load("pbc").query("id in [1, 3]")[["id", "time", "status", "age"]]
visits = sf.datasets.load("pbcseq").query("id in [1, 3]")[["id", "day", "bili"]]
print(visits)
formula = 'Surv(time, status == 2) ~ concurrent(bili, tz_var = "day")'
print(sf.as_ped(formula, [pbc, visits], id="id"))

# %% [markdown]
# ## Whole histories: `cumulative()`
#
# In intensive care, the calories of many past days may act at once. Each row then holds arrays with an
# entry for each day of feeding: the calories, how long ago that was, and `LL`, which is 0 outside the
# window of days that can act. Here a day's feeding acts from two to ten days later.

# %%
icu = sf.as_ped(
    """Surv(survhosp, PatientDied) ~ cumulative(latency(Study_Day), caloriesPercentage,
       tz_var = "Study_Day", ll_fun = function(t, tz) t >= tz + 2 & t <= tz + 10)""",
    [sf.datasets.load("patient"), sf.datasets.load("daily")],
    cut=range(31),
    id="CombinedID",
)
row = icu[icu["interval"] == "(6,7]"].iloc[0]
for name in "caloriesPercentage", "Study_Day_latency", "LL":
    print(f"{name:>18}", row[name].round().astype(int))
sf.gg_laglead(icu)
plt.show()

# %% [markdown]
# ## Splitting is optional
#
# `pamm` fits the split rows. `pem` takes the original data and gives the same fit without building them.

# %%
split = sf.pamm("ped_status ~ interval + age + sex", ped)
unsplit = sf.pem("Surv(days, status) ~ age + sex", tumor, cut=[0, 200, 500, 1000, 4000])
print(f"log-likelihoods: {split.loglik:.4f} {unsplit.loglik:.4f}")
print(unsplit.summary())

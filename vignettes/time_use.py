# %% [markdown]
# # A day's time use and mortality
#
# Sleep (S), sedentary behaviour (SB), light activity (LIPA) and moderate to vigorous activity (MVPA)
# fill 24 hours, so more of one is less of another. McGregor et al. (2020), "Cox regression survival
# analysis with compositional covariates: application to modelling mortality risk from 24-h physical
# activity patterns", put such a day into a Cox model as log-ratios. This page follows their analysis.
#
# **The data here is simulated.** The number of people, the average day, the effect of time use and,
# roughly, the deaths, follow-up and zeros are the paper's figures for NHANES 2005-06. The spread of the
# days and the other covariates are our choices. No result below is evidence about people.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import survformula as sf

pd.set_option("display.precision", 3)

# %% [markdown]
# ## The table
#
# To use your own data, replace this cell. It must define `data`, with a row a person, and the five
# settings at its end. Only the two comparisons under "Hazard ratios" and the chosen partition name
# particular parts.

# %%
rng, n = np.random.default_rng(2020), 1196
average_day = pd.Series({"S": 29.1, "SB": 44.4, "LIPA": 25.9, "MVPA": 0.7})
# The first model of the paper's Table 1, turned from pivot coordinates into a coefficient for each log.
true_contrast = sf.clr(sf.ilr_inverse(pd.Series(np.log([1.0450, 1.4745, 1.0339])), parts=average_day.index))

activeness = rng.normal(size=(n, 1))
shifts = activeness * [0, -0.15, 0.25, 0.8] + rng.normal(size=(n, 4)) * [0.18, 0.12, 0.2, 0.9]
people = sf.closure(pd.DataFrame(average_day.to_numpy() * np.exp(shifts), columns=average_day.index), 1440)
people = people.assign(
    age=rng.integers(50, 80, n),
    sex=rng.choice(["Female", "Male"], n),
    smoker=rng.random(n) < 0.2,
    alcohol=rng.gamma(0.8, 5, n),
    energy=rng.normal(2, 0.5, n),
)
time_use = shifts @ true_contrast.to_numpy()
data = sf.simulate(
    "-7.25 + time_use + 0.08 * (age - 65) + 0.4 * (sex == 'Male') + 0.6 * smoker", people, max_time=72, seed=1
)

# The five least active people fall below what the device can detect.
limit = data["MVPA"].nsmallest(6).max()
data.loc[data["MVPA"] < limit, "MVPA"] = 0
data[average_day.index] = sf.closure(data[average_day.index], 1440)

PARTS = ["S", "SB", "LIPA", "MVPA"]
TOTAL = 1440  # the whole, in the units that results should be in
LIMITS = {"MVPA": limit}  # the detection limit of each part that has zeros
OUTCOME = "Surv(time, status)"
COVARIATES = "age + sex + smoker + alcohol + energy"

print(f"{len(data)} people, {data['status'].sum()} deaths, {data['time'].sum():,.0f} person-months")
print((data[PARTS] == 0).sum())

# %% [markdown]
# ## The model
#
# A zero has no logarithm. `zeros="lrem"` replaces each by its expected value below the limit, given
# the rest of that person's day. The last lines of the summary say which parts each coefficient compares.


# %%
def fit_with(options=""):
    term = f"ilr({', '.join(PARTS)}, zeros='lrem', dl=LIMITS{options})"
    return sf.coxph(f"{OUTCOME} ~ {term} + {COVARIATES}", data)


fit = fit_with()
print(fit.summary())

# %% [markdown]
# ## Every part from one fit
#
# The paper fits four models, to put each part first in turn. They are one model in four bases, so
# `composition` reads all four first coordinates from one fit. The log-contrast is the coefficient of
# each part's log. The simulation's is (0.038, 0.304, -0.148, -0.195). With so few deaths only MVPA's
# is measured well, as in the paper; the others may even come out with the wrong sign.

# %%
day = sf.composition(fit)
print(day)

# %% [markdown]
# The layout of the paper's Table 1 takes a fit for each pivot:

# %%
rows = {}
for part in PARTS:
    table = fit_with(f", pivot='{part}'").tidy(exponentiate=True).head(len(PARTS) - 1)
    rows[part] = {
        f"z{j}": f"{row.estimate:.2f} ({row.conf_low:.2f}, {row.conf_high:.2f})"
        for j, row in enumerate(table.itertuples(), 1)
    }
print(pd.DataFrame(rows).T.rename_axis("first part"))

# %% [markdown]
# ## Does the day matter, and are its hazards proportional?
#
# Both tests take the composition as a whole, so neither depends on the basis. The paper finds p = 0.02
# and p = 0.106 in the real data.

# %%
print("likelihood ratio:    ", day.test())
print("proportional hazards:", day.ph_test())

# %% [markdown]
# ## Other balances
#
# A partition can ask a question directly, here active against inactive time, or be taken from Ward's
# clustering of the parts. The paper's hazard ratio for active against inactive is 0.71 (0.47, 1.07).

# %%
for partition in ("((MVPA, LIPA), (S, SB))", "ward"):
    rotated = fit_with(f", sbp='{partition}'")
    print(f"{partition}: log-likelihood {rotated.loglik:.3f}")
    balances = rotated.effect(PARTS[0]).set_index("log-ratio")
    print(np.exp(balances[["estimate", "lower", "upper"]]).rename(columns={"estimate": "hr"}), end="\n\n")

# %% [markdown]
# ## Hazard ratios
#
# Whole days against the average day, on any scale (these are hours):

# %%
days = pd.DataFrame([[8, 12, 3.9, 0.1], [8, 8, 7, 1]], index=["desk", "on the move"], columns=PARTS)
print(day.hazard_ratio(days))

# %% [markdown]
# And minutes moved from sitting to harder activity. The first minutes gain most, and losing five costs
# more than adding five gains, because the average day has so few.

# %%
print(day.substitute("SB", "MVPA", [-5, 5, 10, 30], total=TOTAL))

# %% [markdown]
# ## Figures
#
# Each triangle holds one part at its average and shares the rest of the day among the other three. The
# white point is the average day and the dots are people: far from them, the colours are extrapolation.

# %%
day.plot_ternary(total=TOTAL)
plt.show()

# %% [markdown]
# Each panel below changes one part, and each curve makes up the time from one other.

# %%
day.plot_substitution(total=TOTAL)
plt.show()

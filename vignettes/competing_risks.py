# %% [markdown]
# # Competing risks
#
# `mgus2` follows 1,384 Mayo Clinic patients with monoclonal gammopathy. Some progress to a plasma cell
# malignancy (PCM), but most die first, and the dead cannot progress. We ask who progresses, in four ways.
#
# The event is a factor whose first level is censoring.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import survformula as sf

mgus = sf.datasets.load("mgus2").dropna(subset="mspike")
mgus["years"] = np.where(mgus["pstat"] == 1, mgus["ptime"], mgus["futime"]) / 12
codes = np.where(mgus["pstat"] == 1, 1, 2 * mgus["death"])
mgus["event"] = pd.Categorical.from_codes(codes, ["censor", "pcm", "death"])
print(mgus["event"].value_counts())

# %% [markdown]
# ## How many progress?
#
# A factor event makes `survfit` give Aalen-Johansen curves. One minus the Kaplan-Meier curve, with deaths
# censored, describes patients who cannot die, and doubles the risk at 20 years.

# %%
incidence = sf.survfit("Surv(years, event) ~ 1", mgus).summary(20).set_index("state")["pstate"]
naive = sf.survfit("Surv(years, event == 'pcm') ~ 1", mgus).summary(20)["surv"].iloc[0]
print(f"PCM by 20 years: {incidence['pcm']:.1%}; by Kaplan-Meier: {1 - naive:.1%}")

sf.survfit("Surv(years, event) ~ sex", mgus).plot(xlim=(0, 25))
plt.show()

# %% [markdown]
# ## What changes each rate?
#
# `coxph` fits a model for each cause. The size of the monoclonal spike drives progression and leaves death
# alone. Age does more to death than to progression.

# %%
fit = sf.coxph("Surv(years, event) ~ age + sex + mspike", mgus, id="id")
print(fit)

# %% [markdown]
# `fit.cause()` is an ordinary fit. It shows that the effect of age on death is not proportional, and `tv()`
# lets it change.

# %%
print(sf.cox_zph(fit.cause("death")))
varying = fit.update(". ~ . + tv(age)")
_, axes = plt.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
for ax, cause in zip(axes, ["pcm", "death"], strict=True):
    varying.plot("tv(age)", cause=cause, time=np.linspace(0.1, 20, 100), ax=ax).set_title(cause)
plt.show()

# %% [markdown]
# ## Who will progress?
#
# A probability needs both hazards. Older patients progress at a higher *rate*, yet fewer of them ever
# progress, because death comes first.

# %%
patients = pd.DataFrame({"age": [60, 80], "sex": "F", "mspike": 1.2}, index=["aged 60", "aged 80"])
print(fit.pstate(patients, [5, 10, 20])["pcm"].round(3))
sf.survfit(fit, patients).plot("pcm", xlim=(0, 25))
plt.show()

# %% [markdown]
# The Fine-Gray model describes that cumulative incidence directly, so its coefficient of age is negative.

# %%
long = sf.finegray("Surv(years, event) ~ id + age + sex + mspike", mgus, etype="pcm")
direct = sf.coxph("Surv(fgstart, fgstop, fgstatus) ~ age + sex + mspike", long, weights="fgwt", cluster="id")
print(pd.DataFrame({"cause-specific": fit.cause("pcm").coef, "Fine-Gray": direct.coef}).round(3))
print((1 - direct.survival(patients, [5, 10, 20])).round(3))

# %% [markdown]
# ## The same with smooth hazards
#
# `as_ped` stacks the causes, `pamm` gives each a smooth baseline, and `add_cif` adds limits.

# %%
ped = sf.as_ped("Surv(years, event) ~ age + mspike", mgus, cut=np.arange(21), id="id")
smooth = sf.pamm("ped_status ~ cause * (age + mspike) + s(tend, by = cause, k = 6)", ped)
grid = sf.make_newdata(ped, tend=np.arange(1, 21), cause=["pcm", "death"], age=[60, 80], mspike=[1.2])
found = sf.add_cif(grid, smooth).query("cause == 'pcm' and tend == 20")
print(found[["age", "cif", "cif_lower", "cif_upper"]].round(3).to_string(index=False))

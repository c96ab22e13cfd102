# %% [markdown]
# # A microbial signature of time to disease
#
# Pujolassos, Susin and Calle (2024) asked which gut bacteria predict the onset of type 1 diabetes in
# mice. Sequencing gives only relative abundances, so they put the log-ratio of every pair of genera into
# a Cox model, and let the elastic net choose among them.
#
# **The data here are simulated.** They follow the paper's published figures: 173 mice, about 118 events,
# 30 genera, and sex and antibiotics as covariates. The genera and their effects are invented, so nothing
# below is a finding about mice.
#
# To use your own table, replace the next cell with `mice = pd.read_csv(...)`: a row a sample, a column of
# counts or proportions for each taxon, a time and an event. Then edit the three names that follow it.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import survformula as sf

rng = np.random.default_rng(2024)
n, genera = 173, [f"g_{number:02}" for number in range(1, 31)]
abundance = np.exp(rng.normal(0, 1.5, len(genera)) + rng.normal(0, 1.3, (n, len(genera))))
reads = rng.multinomial(rng.integers(2000, 20000, n), sf.closure(abundance))
mice = pd.DataFrame(reads, columns=genera)
mice["sex"] = rng.choice(["F", "M"], n)
mice["antibiotics"] = rng.choice(["no", "yes"], n)

truth = pd.Series([0.35, 0.25, 0.15, -0.15, -0.25, -0.35], genera[:6])
effect = np.log(mice[truth.index] + 1) @ truth
effect += 0.5 * (mice["sex"] == "F") + 0.3 * (mice["antibiotics"] == "yes")
mice = sf.simulate(
    "-9.4 + 2 * log(t) + effect", mice.assign(effect=effect - effect.mean()), max_time=32, seed=1
)
mice = mice.drop(columns="effect").rename(columns={"time": "week", "status": "diabetes"})
print(f"{len(mice)} simulated mice, {mice['diabetes'].sum()} with diabetes")

# %%
outcome = "Surv(week, diabetes)"
taxa = 'starts_with("g_")'
covariates = "sex + antibiotics"

# %% [markdown]
# ## The signature
#
# The covariates are fitted first and become an offset. Ten-fold cross-validation then picks the penalty on
# the log-ratios. Each chosen ratio adds its coefficient to one genus and takes it from another, so the
# result is a contrast that sums to zero, and a sample's sequencing depth cancels.

# %%
fit = sf.coda_coxnet(f"{outcome} ~ logratios({taxa}) + {covariates}", mice, seed=1)
print(fit)

# %% [markdown]
# The apparent C is measured on the mice that chose the signature, so it flatters. The cross-validated C is
# the one to report. By default the penalty is the largest within one standard error of the best.

# %%
fit.cv.plot()
plt.show()

# %% [markdown]
# Genera with a positive coefficient go with earlier disease. In the simulation, `g_01` to `g_03` raise the
# hazard and `g_04` to `g_06` lower it; any other genus in the plot is noise.

# %%
fit.plot()
plt.show()

# %% [markdown]
# ## The score
#
# Each row is a mouse, with the highest score on top. Events should come earlier towards the top.

# %%
fit.plot_scores()
plt.show()

# %% [markdown]
# The paper splits the mice at the median score. The log-rank test reuses the data that chose the score, so
# its p-value is too small.

# %%
fit.plot_survival()
plt.show()

# %% [markdown]
# The score is an ordinary column, so it can go into a Cox model and the test of proportional hazards. The
# penalty shrinks the score, which is why its coefficient here exceeds 1.

# %%
scored = mice.assign(score=fit.microbial_score)
cox = sf.coxph(f"{outcome} ~ score + {covariates}", scored)
print(cox)
print(sf.cox_zph(cox))

# %% [markdown]
# ## How much do the folds matter?
#
# Other folds may choose another penalty, and so another signature. Check before naming genera.

# %%
formula = f"{outcome} ~ logratios({taxa}) + {covariates}"
others = {seed: sf.coda_coxnet(formula, mice, seed=seed).signature for seed in range(2, 7)}
print(pd.DataFrame(others).rename_axis(columns="seed").round(2))

# %% [markdown]
# ## New samples
#
# A new sample needs only the selected genera, in the same units as the fit's.

# %%
print(fit.predict(mice[fit.signature.index].head()))

# %% [markdown]
# # From R's survival package
#
# An analysis in R's `survival` ports line by line. Each step below shows the R line as a comment above
# its Python. Three habits cover most of the change:
#
# - A formula goes in quotes, and is otherwise the same. So do `weights`, `subset`, `cluster` and `id`.
# - A dot in a name becomes an underscore: `cox.zph` is `cox_zph`, and `se.fit` is `se_fit`.
# - R's generics are methods: `summary(fit)` is `fit.summary()`.
#
# The data are those that come with `survival`: first the North Central Cancer Treatment Group's
# patients with advanced lung cancer.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import survformula as sf

lung = sf.datasets.load("lung")
# R: lung$sex <- factor(lung$sex, 1:2, c("male", "female"))
lung["sex"] = pd.Categorical(lung["sex"].map({1: "male", 2: "female"}), ["male", "female"])

# %% [markdown]
# ## Kaplan-Meier curves and the log-rank test

# %%
# R: km <- survfit(Surv(time, status) ~ sex, data = lung)
km = sf.survfit("Surv(time, status) ~ sex", lung)
print(km)
# R: summary(km, times = c(180, 365))
print(km.summary([180, 365]))
# R: survdiff(Surv(time, status) ~ sex, data = lung)
print(sf.survdiff("Surv(time, status) ~ sex", lung))

# %%
# R: plot(km, conf.int = TRUE, mark.time = TRUE, xlab = "Days")
km.plot().set_xlabel("Days")
plt.show()

# %% [markdown]
# ## A Cox model
#
# Rows with a missing value are dropped and counted, and coefficients have R's names.

# %%
# R: fit <- coxph(Surv(time, status) ~ age + sex + ph.ecog + wt.loss, data = lung)
fit = sf.coxph("Surv(time, status) ~ age + sex + ph.ecog + wt.loss", lung)
# R: summary(fit)
print(fit.summary())
# R: broom::tidy(fit, exponentiate = TRUE, conf.int = TRUE)
print(fit.tidy(exponentiate=True).round(3))

# %%
# R: survminer::ggforest(fit)
fit.plot_forest()
plt.show()

# %% [markdown]
# ## Testing terms
#
# Sex and performance status each matter beside the other terms. A curve in age adds little to a line.

# %%
# R: drop1(fit, test = "Chisq")
print(sf.drop1(fit))
# R: curved <- update(fit, . ~ . - age + ns(age, df = 3))
curved = fit.update(". ~ . - age + ns(age, df = 3)")
# R: anova(fit, curved)
print(sf.anova(fit, curved))

# %% [markdown]
# ## Predictions

# %%
# R: new <- data.frame(age = 60, sex = c("male", "female"), ph.ecog = 1, wt.loss = 5,
#                      row.names = c("man", "woman"))
new = pd.DataFrame({"age": 60, "sex": ["male", "female"], "ph.ecog": 1, "wt.loss": 5}, ["man", "woman"])
# R: predict(fit, new, type = "risk")
print(fit.predict(new, type="risk"))
# R: curves <- survfit(fit, newdata = new)
curves = sf.survfit(fit, newdata=new)
print(curves)
# R: t(summary(curves, times = c(180, 365))$surv)
print(fit.survival(new, [180, 365]))
# R: head(basehaz(fit), 3)
print(sf.basehaz(fit).head(3))

# %% [markdown]
# ## Residuals

# %%
# R: head(residuals(fit, type = "dfbeta"), 3)
print(fit.residuals(type="dfbeta").head(3))
# R: scatter.smooth(predict(fit), residuals(fit, type = "deviance"))
fit.plot_residuals("deviance")
plt.show()

# %% [markdown]
# ## When hazards are not proportional
#
# In the Veterans' Administration lung cancer trial, the Karnofsky score at entry predicts early deaths
# far better than late ones.

# %%
veteran = sf.datasets.load("veteran")
# R: test <- cox.zph(coxph(Surv(time, status) ~ trt + prior + karno, data = veteran))
test = sf.cox_zph(sf.coxph("Surv(time, status) ~ trt + prior + karno", veteran))
print(test)
# R: plot(test["karno"])
test.plot("karno")
plt.show()

# %% [markdown]
# Splitting follow-up gives the score a coefficient in each period.

# %%
# R: split <- survSplit(Surv(time, status) ~ ., data = veteran, cut = c(90, 180), episode = "period")
split = sf.surv_split("Surv(time, status) ~ .", veteran, cut=[90, 180], episode="period")
# R: coxph(Surv(tstart, time, status) ~ trt + prior + karno:strata(period), data = split)
print(sf.coxph("Surv(tstart, time, status) ~ trt + prior + karno:strata(period)", split))

# %% [markdown]
# ## Covariates that change
#
# `tmerge` joins the Mayo Clinic's follow-up visits to its trial in primary biliary cirrhosis, so that each
# row carries the latest bilirubin.

# %%
visits = sf.datasets.load("pbcseq")
# R: trial <- subset(pbc, id <= 312, c(id, time, status, age))
trial = sf.datasets.load("pbc").query("id <= 312")[["id", "time", "status", "age"]]
# R: rows <- tmerge(trial, trial, id = id, death = event(time, status == 2))
rows = sf.tmerge(trial, trial, id="id", death="event(time, status == 2)")
# R: rows <- tmerge(rows, pbcseq, id = id, bili = tdc(day, bili))
rows = sf.tmerge(rows, visits, id="id", bili="tdc(day, bili)")
# R: coxph(Surv(tstart, tstop, death) ~ age + log(bili), data = rows)
print(sf.coxph("Surv(tstart, tstop, death) ~ age + log(bili)", rows))

# %% [markdown]
# ## Recurrent events
#
# Children with chronic granulomatous disease had several infections each, so the variance is robust.

# %%
cgd = sf.datasets.load("cgd")
# R: coxph(Surv(tstart, tstop, status) ~ treat + inherit, data = cgd, cluster = id)
print(sf.coxph("Surv(tstart, tstop, status) ~ treat + inherit", cgd, cluster="id"))

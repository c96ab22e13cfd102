"""The elastic net, and signatures beside cv.glmnet on the matrix of pairs with the same folds.

glmnet stops short of the minimiser at its default threshold, so the answers are compared loosely.
"""

import numpy as np
import pandas as pd
from cohorts import cohort, formula, names
from harness import Workload

import survformula as sf

STEPS = 15
GLMNET = 'Surv(d$time, d$status), family = "cox", cox.ties = "efron"'


def microbiome(n, taxa):
    """Sparse counts of correlated taxa, ten of which carry a zero-sum effect."""
    rng = np.random.default_rng(3)
    logs = rng.normal(3, 1.5, taxa) + rng.normal(size=(n, 3)) @ rng.normal(0, 0.5, (3, taxa))
    counts = rng.poisson(np.exp(logs + rng.normal(0, 1.2, (n, taxa))))
    data = pd.DataFrame(counts, columns=[f"g_{j}" for j in range(taxa)])
    score = np.log1p(counts[:, :10]) @ np.tile([0.2, -0.2], 5)
    data = sf.simulate("score - 2", data.assign(score=score - score.mean()), max_time=10, seed=3)
    return {"d": data.drop(columns="score").assign(fold=np.arange(n) % 10 + 1)}


def signature(n, taxa, target, peer_taxa=None, **limits):
    def ours(d):
        fit = sf.coda_coxnet('Surv(time, status) ~ logratios(starts_with("g_"))', d, foldid="fold")
        return *fit.cv.lambda_[:STEPS], *fit.cv.cvm[4:STEPS]

    return Workload(
        f"elastic net: signature of {n} x {taxa:,} taxa, 10 folds"
        + f" (R: {peer_taxa} taxa)" * bool(peer_taxa),
        lambda: microbiome(n, taxa),
        ours,
        'logs <- log(as.matrix(d[startsWith(names(d), "g_")]) + 1); pairs <- combn(ncol(logs), 2); '
        f"fit <- cv.glmnet(logs[, pairs[1, ]] - logs[, pairs[2, ]], {GLMNET}, alpha = 0.9, "
        f'type.measure = "C", foldid = d$fold); c(fit$lambda[1:{STEPS}], fit$cvm[5:{STEPS}])',
        peer_data=peer_taxa and (lambda: microbiome(n, peer_taxa)),
        target=target,
        tolerance=None if peer_taxa else 0.01,
        r_packages=("glmnet",),
        **limits,
    )


def tall(n, p):
    return {"d": cohort(n, p, days=True).assign(fold=np.arange(n) % 10 + 1)}


def wide(n, p):
    data = tall(n, 5)["d"]
    x = np.column_stack([data[names(5)], np.random.default_rng(4).normal(size=(n, p - 5))])
    return {"d": data, "X": x}


def plain(n, p, validated, alpha=1):
    is_wide = p > n
    text = "Surv(time, status) ~ X" if is_wide else formula(p)
    matrix = "X" if is_wide else f"as.matrix(d[1:{p}])"

    def ours(d, X=None):
        if validated:
            return sf.cv_coxnet(text, d, alpha, foldid="fold").cvm[1:STEPS]
        fit = sf.coxnet(text, d, alpha)
        return fit.coef_at(fit.lambda_[STEPS - 1])

    return Workload(
        f"elastic net: {'10 folds' if validated else 'path'} of {n:,} x {p:,}, alpha {alpha}",
        lambda: (wide if is_wide else tall)(n, p),
        ours,
        f"cv.glmnet({matrix}, {GLMNET}, alpha = {alpha}, foldid = d$fold)$cvm[2:{STEPS}]"
        if validated
        else f"glmnet({matrix}, {GLMNET}, alpha = {alpha})$beta[, {STEPS}]",
        tolerance=0.02,
        r_packages=("glmnet",),
    )


WORKLOADS = [
    signature(173, 30, target=5),
    signature(500, 200, target=10),
    signature(500, 1000, target=1, peer_taxa=200, most_megabytes=1000),
    *(
        plain(n, p, validated)
        for n, p in ((200, 10), (50_000, 50), (200, 20_000))
        for validated in (False, True)
    ),
    plain(200, 20_000, validated=False, alpha=0),
]

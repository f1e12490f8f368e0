"""lme4, called through R, against the built-in mixed model on the same replicates."""

import numpy as np
from r_support import need_r
from runner_support import run, write

SCRIPT = """
suppressMessages(library(lme4))
results <- function(fit) {
  slope <- list(estimate = fixef(fit)["x"], se = sqrt(vcov(fit)["x", "x"]), df = Inf, loglik = logLik(fit))
  list(slope = slope, between = attr(VarCorr(fit)$g, "stddev"))
}
linear <- function(data) {
  tight <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10), check.conv.singular = "ignore")
  results(lmer(y ~ x + (1 | g), data, control = tight))
}
counts <- function(data) {
  tight <- glmerControl("bobyqa", optCtrl = list(rhoend = 1e-10), tolPwrss = 1e-12,
                        check.conv.singular = "ignore")
  results(glmer(k ~ x + (1 | g), data, poisson, control = tight))
}
"""
ESTIMATES = {"slope": "coef.x", "between": "random_sd.g"}
STUDY = {
    "seed": 5,
    "replicates": 12,
    "factors": {"n": 60},
    "fixed": {"g": "rep(seq(10), each=6)"},
    "data": {
        "u": "normal(0, 0.4, per=g)",
        "x": "normal(0, 1)",
        "y": "normal(0.5*x + u, 1)",
        "k": "poisson(exp(0.5*x + u))",
    },
    "estimands": {"slope": 0.5, "between": 0.4},
    "methods": {
        "linear": {"family": "normal", "formula": "y ~ x + (1 | g)", "estimates": ESTIMATES},
        "counts": {"family": "poisson", "formula": "k ~ x + (1 | g)", "estimates": ESTIMATES},
        "linear_in_r": {"function": "fit.R:linear"},
        "counts_in_r": {"function": "fit.R:counts"},
    },
}


def test_lme4_agrees_replicate_by_replicate(tmp_path):
    need_r("lme4")
    (tmp_path / "fit.R").write_text(SCRIPT)
    table = run(write(tmp_path, STUDY), tmp_path / "out").estimates
    table = table.set_index(["method", "estimand", "replicate"]).sort_index()
    assert set(table.loc["linear", "status"]) == {"ok", "boundary"}
    for name, tolerance in (("linear", 1e-6), ("counts", 1e-4)):
        ours, theirs = table.loc[name], table.loc[f"{name}_in_r"]
        np.testing.assert_allclose(ours["estimate"], theirs["estimate"], atol=tolerance, equal_nan=False)
        slopes = (each.loc["slope", ["se", "loglik"]] for each in (ours, theirs))
        np.testing.assert_allclose(*slopes, atol=tolerance, rtol=0, equal_nan=False)

"""The studies of this folder in MCPower (PyPI: mcpower), whose engine is Rust. Usage: STUDY REPLICATES"""

import sys

from mcpower import MCPower

study, replicates = sys.argv[1], int(sys.argv[2])
formula, family, effects, rows, target = {
    "linear": ("y = x1 + x2 + x3", "ols", "x1=0.2, x2=0.1, x3=0", 200, "x1"),
    "logistic": ("y = x1 + x2 + x3", "logit", "x1=0.5, x2=-0.5, x3=0", 200, "x1"),
    "poisson": ("y = x1 + x2", "poisson", "x1=0.1, x2=-0.1", 200, "x1"),
    "intercepts": ("y = treated + x + (1|g)", "lme", "treated=0.4, x=0.2", 400, "treated"),
    "slopes": ("y = treated + x + (1 + x|g)", "lme", "treated=0.4, x=0.2", 240, "x"),
    "crossed": ("y = x + (1|subject) + (1|item)", "lme", "x=0.1", 480, "x"),
    "glmm": ("y = treated + x + (1|g)", "logit", "treated=0.5, x=0.3", 400, "treated"),
}[study]
model = MCPower(formula, family=family)
if "treated" in formula:
    model.set_variable_type("treated=binary")
model.set_effects(effects)
if family == "logit":
    model.set_baseline_probability(0.3 if study == "glmm" else 0.4)
if family == "poisson":
    model.set_baseline_rate(3)
if study in ("intercepts", "glmm"):
    model.set_cluster("g", ICC=0.1, n_clusters=20, cluster_level_vars=["treated"])
if study == "slopes":
    model.set_cluster(
        "g",
        ICC=0.3,
        n_clusters=40,
        cluster_level_vars=["treated"],
        random_slopes=["x"],
        slope_variance=0.2,
        slope_intercept_corr=0.3,
    )
if study == "crossed":
    model.set_cluster("subject", ICC=0.2, n_clusters=24).set_cluster("item", ICC=0.15, n_clusters=20)
result = model.find_power(rows, target_test=target, n_sims=replicates, verbose=False, progress_callback=False)
print(result["power_uncorrected"])

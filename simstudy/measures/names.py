"""The names of the performance measures, in the order of summary.csv. A study file refers to them too."""

MEASURES = [
    "mean",
    "bias",
    "relative_bias",
    "median_bias",
    "variance",
    "empirical_se",
    "mse",
    "rmse",
    "model_se",
    "se_ratio",
    "coverage",
    "bias_eliminated_coverage",
    "miss_low",
    "miss_high",
    "width",
    "rejection",
    "boundary_rate",
    "infinite_rate",
    "failure_rate",
]

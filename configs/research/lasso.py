"""The logistic lasso (Tibshirani, 1996), with its penalty chosen by cross-validation."""

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

PREDICTORS = [f"x{k}" for k in range(1, 9)]
PENALTIES = np.geomspace(0.08, 0.002, 10)
FOLDS = 5


def lasso(data, test):
    x, new_x = (np.column_stack([np.ones(len(rows)), rows[PREDICTORS]]) for rows in (data, test))
    y, new_y = data["y"].to_numpy(float), test["y"].to_numpy(float)
    # The rows come in random order, so these folds are random. The last fit leaves out no row.
    left_out = np.arange(len(y)) % FOLDS == np.arange(FOLDS + 1)[:, None]
    fits = fit_paths(x, y, ~left_out)
    logits = fits @ x.T
    losses = (np.logaddexp(0, logits) - y * logits) * left_out[:, None]
    beta = fits[-1, losses.sum(axis=(0, 2)).argmin()]
    return {
        "apparent_auc": auc(y, x @ beta),
        "auc": auc(new_y, new_x @ beta),
        # A model with no predictor left has no slope.
        "calibration_slope": slope(new_y, new_x @ beta) if beta[1:].any() else np.inf,
        "brier": np.mean((new_y - expit(new_x @ beta)) ** 2),
    }


def fit_paths(x, y, used):
    """Coefficients for each set of rows and each penalty, by proximal gradient steps."""
    weights = (used / used.sum(axis=1, keepdims=True))[:, None]
    step = 4 / np.linalg.eigvalsh((x.T * weights) @ x).max()
    thresholds = step * np.outer(PENALTIES, np.arange(x.shape[1]) > 0)
    beta = np.zeros((len(used), *thresholds.shape))
    for _ in range(1000):
        moved = beta + step * ((y - expit(beta @ x.T)) * weights) @ x
        beta, before = np.sign(moved) * np.maximum(np.abs(moved) - thresholds, 0), beta
        if np.abs(beta - before).max() < 1e-4:
            break
    return beta


def auc(y, score):
    events = y.sum()
    return (rankdata(score) @ y - events * (events + 1) / 2) / (events * (len(y) - events))


def slope(y, logit):
    """Of the logistic regression of y on the predicted logit, by Newton's method."""
    x, beta = np.column_stack([np.ones(len(y)), logit]), np.zeros(2)
    for _ in range(8):
        p = expit(x @ beta)
        beta += np.linalg.solve((x.T * p * (1 - p)) @ x, (y - p) @ x)
    return beta[1]

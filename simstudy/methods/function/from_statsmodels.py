"""Turning another library's fit into what a user's method returns."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from simstudy.errors import InputError, unknown


@dataclass(frozen=True)
class Asked:
    """The study's level, and the values to test in the current replicate, for estimands that state one."""

    level: float
    h0: dict[str, Any]
    by_parameter: bool = False


OFFERED = ("rng", "level", "h0")  # to a method's parameters, besides the factors and constants
ASKED: ContextVar[Asked | None] = ContextVar("asked", default=None)


def from_statsmodels(
    result: Any, coefficients: Mapping[str, str | int] | None = None, /, **named: str | int
) -> dict[str, dict[str, Any]]:
    """A method's results from a statsmodels fit, as in `return from_statsmodels(fit, effect="treated")`.

    Each keyword is an estimand, and its value a coefficient's name or position. The interval has the study's
    level, and the p-value tests the estimand's h0, or else 0. A fit that did not converge is a failure,
    and so is a coefficient that collinearity leaves open.
    """
    asked = ASKED.get() or Asked(0.95, {})
    if (response := getattr(result.model, "endog_names", None)) and str(response[0]).endswith("[False]"):
        column = response[0].removesuffix("[False]")
        raise InputError(
            f"from_statsmodels: {column} is true or false, so statsmodels has modelled its being false. "
            f"Fit to data.astype({{{column!r}: float}})"
        )
    labels = list(result.params.index if hasattr(result.params, "index") else result.model.exog_names)
    estimate, se, p_value = (np.asarray(each) for each in (result.params, result.bse, result.pvalues))
    limits = np.asarray(result.conf_int(alpha=1 - asked.level))
    converged = (getattr(result, "mle_retvals", None) or {}).get(
        "converged", getattr(result, "converged", True)
    )
    rows = {}
    for name, which in {**(coefficients or {}), **named}.items():
        if f"{which}[T.True]" in labels:
            which = f"{which}[T.True]"
        if isinstance(which, str) and which not in labels:
            raise InputError(f"from_statsmodels: {unknown('coefficient', which, map(str, labels))}")
        i = labels.index(which) if isinstance(which, str) else which
        h0 = asked.h0.get(name, 0)
        rows[name] = {
            "estimate": estimate[i],
            "se": se[i],
            "lower": limits[i, 0],
            "upper": limits[i, 1],
            "p_value": _two_sided((estimate[i] - h0) / se[i], result) if h0 else p_value[i],
            "n_used": getattr(result, "nobs", None),
        }
        if _is_aliased(result.model, i % len(estimate)):
            rows[name]["status"] = "singular"
        elif not converged:
            rows[name]["status"] = "not_converged"
    return rows


def _is_aliased(model: Any, column: int) -> bool:
    """Whether the others span this column of the design. statsmodels then gives an arbitrary number."""
    x = getattr(model, "exog", None)
    if x is None or x.ndim != 2 or x.shape[1] != len(model.exog_names) or column >= x.shape[1]:
        return False
    x = x / np.maximum(np.abs(x).max(axis=0), 1e-300)
    rank = np.linalg.matrix_rank(x)
    return bool(rank < x.shape[1] and np.linalg.matrix_rank(np.delete(x, column, axis=1)) == rank)


def _two_sided(statistic: float, result: Any) -> float:
    if getattr(result, "use_t", False):
        return float(
            2 * special.stdtr(getattr(result, "df_resid_inference", result.df_resid), -abs(statistic))
        )
    return float(2 * special.ndtr(-abs(statistic)))

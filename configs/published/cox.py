"""Cox regression on one binary covariate, for morris.yaml."""

import numpy as np
from scipy import special


def cox(data, level):
    """Maximise the partial likelihood by Newton's method. No two deaths may have the same time.

    At each death, p = n1 exp(b) / (n1 exp(b) + n0) is the chance that it falls among the n1 treated and
    not the n0 others at risk. The score is the sum of trt - p, and the information the sum of p (1 - p).
    """
    time, trt, died = (data[name].to_numpy() for name in ("time", "trt", "died"))
    latest_first = np.argsort(-time)
    trt, died = trt[latest_first], died[latest_first] == 1
    treated, others, trt = np.cumsum(trt)[died], np.cumsum(1 - trt)[died], trt[died]
    b = 0.0
    for _ in range(20):
        p = treated / (treated + others * np.exp(-b))
        information = np.sum(p * (1 - p))
        step = np.sum(trt - p) / information
        b += step
        if abs(step) < 1e-10:
            break
    else:
        return {"log_hazard_ratio": {"status": "not_converged"}}
    se = information**-0.5
    margin = special.ndtri(0.5 + level / 2) * se
    p_value = 2 * special.ndtr(-abs(b) / se)
    return {
        "log_hazard_ratio": {
            "estimate": b,
            "se": se,
            "lower": b - margin,
            "upper": b + margin,
            "p_value": p_value,
        }
    }

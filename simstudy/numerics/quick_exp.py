"""The exponential and the logarithm for loops in kernels. Unlike the library's, these are vectorised."""

import math

import numpy as np

from simstudy.numerics.compiled import Real, formula

LARGEST_EXPONENT = 30.0  # in size, of a linear predictor that needs no guard against overflow
_EVEN_SERIES = tuple(1 / math.factorial(power) for power in range(10, -1, -2))
_ODD_SERIES = tuple(1 / math.factorial(power) for power in range(11, 0, -2))
_ARTANH_SERIES = tuple(1 / power for power in range(21, 0, -2))  # sixteen digits, up to 0.172
_ROOT_HALF = np.sqrt(0.5).view(np.int64)


def _exp(x: Real) -> Real:
    """2^k·exp(r), where x = k·log 2 + r, by Taylor's series. It has thirteen digits, for |x| up to 700."""
    k = np.rint(x * (1 / math.log(2))) if abs(x) <= 700 else 0.0
    r = x - k * math.log(2)
    square, even, odd = r * r, 0.0, 0.0
    for power in range(len(_EVEN_SERIES)):
        even, odd = even * square + _EVEN_SERIES[power], odd * square + _ODD_SERIES[power]
    return (even + odd * r) * np.int64((np.int32(k) + 1023) << 52).view(np.float64)


def _log(x: Real) -> Real:
    """For a positive, finite x = 2^e·m with m between √½ and √2: e·log 2 + 2·artanh((m − 1)/(m + 1))."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    m = np.int64(bits - (exponent << 52)).view(np.float64)
    t, series = (m - 1) / (m + 1), 0.0
    for coefficient in _ARTANH_SERIES:
        series = series * (t * t) + coefficient
    return np.int32(exponent) * math.log(2) + 2 * t * series


quick_exp = formula(_exp, on_arrays=np.exp)
quick_log = formula(_log, on_arrays=np.log)

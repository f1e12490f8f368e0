"""The vectorised exponential and logarithm of the kernels."""

import numpy as np

from simstudy.numerics.compiled import kernel
from simstudy.numerics.quick_exp import quick_exp, quick_log


@kernel(reorder=True)
def both(x, y):
    for i in range(len(x)):
        x[i], y[i] = quick_exp(x[i]), quick_log(y[i])


def test_they_are_numpys_to_thirteen_digits():
    x = np.concatenate([np.linspace(-700, 700, 20_001), np.linspace(-1, 1, 2001), [1e-12]])
    exponentials, logs = x.copy(), np.exp(x)
    both(exponentials, logs)
    np.testing.assert_allclose(exponentials, np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(logs, np.log(np.exp(x)), rtol=1e-15)

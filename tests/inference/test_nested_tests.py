import itertools

import numpy as np
import pytest
from fitting import fit_all
from scipy import stats


@pytest.mark.parametrize(("test", "rate"), [("wald", 0.011), ("score", 0.047), ("lr", 0.083)])
def test_three_proportions_by_enumeration(test, rate):
    events = np.array(list(itertools.product(range(11), repeat=3)))
    data = {"g": np.repeat([1, 2, 3], 10), "y": (np.arange(10) < events[:, :, None]).reshape(-1, 30)}
    found = fit_all(data, family="bernoulli", formula="y ~ C(g)", test=test, tests={"any": "y ~ 1"})
    chances = stats.binom.pmf(events, 10, 0.3).prod(axis=1)
    assert chances[found.p_value < 0.05].sum() == pytest.approx(rate, abs=5e-4)
    if test != "wald":
        table = np.array([[2, 5, 7], [8, 5, 3]])
        wanted = stats.chi2_contingency(table, lambda_=int(test == "score")).pvalue
        assert found.p_value[(events == table[0]).all(axis=1)].item() == pytest.approx(wanted)

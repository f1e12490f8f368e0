"""The gamma's quasi estimator, against R's glm."""

import pytest
from fitting import fit_all

from simstudy import InputError

DATA = {
    "x": [-1.2, 0.3, 0.8, -0.5, 1.9, 0, -0.9, 1.1, 0.4, -1.6, 0.7, 1.4, -0.2, 0.2],
    "y": [1, 2, 4, 1, 5, 4, 2, 5, 1, 1, 2, 4, 4, 5],
}
QUASI = {"family": "gamma", "estimator": "quasi", "formula": "y ~ x"}
GLM = {  # the estimate, its standard error, and the p-values of t and F
    "log": [0.44422581077, 0.13501863974, 0.00645803187, 0.01007437118],
    "inverse": [-0.1295816489, 0.0485695976, 0.0204879233, 0.0218402541],
    "identity": [1.13477458544, 0.2741965703, 0.0013743869, 0.00412205756],
}


@pytest.mark.parametrize("link", GLM)
def test_agrees_with_glm(link):
    table = fit_all(DATA, "coef.x", link=link, tests={"x": "y ~ 1"}, **QUASI)
    assert [table.estimate.iloc[0], table.se.iloc[0], *table.p_value] == pytest.approx(GLM[link], rel=1e-6)


@pytest.mark.parametrize(
    ("estimate", "options"),
    [("fit.shape", {}), ("coef.x", {"hold": {"shape": 1}}), ("coef.x", {"shape": "~ x"})],
)
def test_there_is_no_shape(estimate, options):
    with pytest.raises(InputError, match="shape"):
        fit_all(DATA, estimate, **QUASI, **options)

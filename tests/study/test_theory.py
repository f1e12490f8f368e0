"""A study's stated theory: its values, its curves and its errors."""

import pandas as pd
import pytest
from exactly import exact_table, exact_values, study

from simstudy import InputError
from simstudy.study.build import make_plan

STUDY = """\
factors: {n: [5, 20]}
constants: {sigma: 2, beta: [1, 2]}
data:
  y: normal(0, sigma)
estimands: {mu: 0, sigma2: sigma^2}
methods:
  ml: {family: normal, formula: y ~ 1, estimates: {mu: fit.mean, sigma2: fit.sd^2}}
  ols: {family: normal, formula: y ~ 1, estimator: ols, estimates: {sigma2: fit.sd^2}}
theory:
"""


def with_theory(folder, *entries):
    path = folder / "study.yaml"
    path.write_text(STUDY + "".join(f"  - {entry}\n" for entry in entries))
    return path


def test_a_later_statement_replaces_an_earlier_where_it_has_a_value(tmp_path):
    path = with_theory(
        tmp_path,
        "{measure: bias, value: 0}",
        "{measure: bias, method: ml, estimand: sigma2, value: -sigma^2 / n}",
        "{measure: bias, method: ols, value: 'where(n > 10, 7, NA)'}",
    )
    table = exact_table(path, tmp_path, "theory").set_index(["method", "estimand", "n"])
    assert table["exact"].to_dict() == {
        ("ml", "mu", 5): 0,
        ("ml", "mu", 20): 0,
        ("ml", "sigma2", 5): -0.8,
        ("ml", "sigma2", 20): -0.2,
        ("ols", "sigma2", 5): 0,
        ("ols", "sigma2", 20): 7,
    }
    curve = pd.read_csv(tmp_path / "curves.csv").query("method == 'ml' and estimand == 'sigma2'")
    assert list(curve["n"]) == list(range(5, 21))
    assert list(curve["exact"]) == pytest.approx([-4 / n for n in range(5, 21)])


def test_an_edited_statement_is_computed_again(tmp_path):
    for value in (1, 2):
        path = with_theory(tmp_path, f"{{measure: mse, value: {value}}}")
        assert set(exact_table(path, tmp_path, "theory")["exact"]) == {value}


def test_a_factor_that_is_an_index_gives_values_but_no_curve(tmp_path):
    document = study({"n": 5, "k": [0, 1]}, "normal(0, 1)", 0, "fit.mean", family="normal")
    document |= {"constants": {"table": [3, 4]}, "theory": [{"measure": "mse", "value": "table[k]"}]}
    assert list(exact_table(document, tmp_path, "theory")["exact"]) == [3, 4]
    assert not (tmp_path / "curves.csv").exists()


def test_an_enumeration_comes_before_theory(tmp_path):
    document = study({"n": 5}, "poisson(2)", 2, "fit.mean", family="poisson", se="hc0")
    document["theory"] = [{"measure": "bias", "value": 1}, {"measure": "coverage", "value": 0.95}]
    assert exact_values(document, tmp_path, "theory") == {"coverage": 0.95}
    assert exact_values(document, tmp_path, "enumeration")["bias"] == 0


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{measure: bais, value: 0}", 'measure: unknown measure "bais". Did you mean "bias"?'),
        ("{measure: bias, method: mle, value: 0}", 'method: unknown method "mle". Did you mean "ml"?'),
        ("{measure: bias, estimand: sigma, value: 0}", 'estimand: unknown estimand "sigma"'),
        ("{measure: bias, method: ols, estimand: mu, value: 0}", "estimand: ols does not estimate mu"),
        ("{measure: bias, value: sigm / n}", 'value: unknown name "sigm". Did you mean "sigma"?'),
        ("{measure: bias, value: mean(y)}", 'value: "y" is a column'),
        ("{measure: bias, value: normal()}", "value: normal() draws"),
        ("{measure: bias, value: fit.mean}", "value: fit.mean is fitted"),
        ("{measure: bias, value: beta}", "value: must be one number, but is a vector"),
        ("{measure: bias, value: sqrt(-n)}", "value: is NaN (not a number) in every scenario"),
    ],
)
def test_a_fault_is_reported_with_its_line(tmp_path, entry, message):
    path = with_theory(tmp_path, "{measure: mean, value: 0}", entry)
    with pytest.raises(InputError) as caught:
        make_plan(path)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{path}:11: theory[1].{message}")

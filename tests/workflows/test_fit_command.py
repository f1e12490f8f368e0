"""`simstudy fit`, against R's values, closed forms and SciPy."""

import shlex
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from simstudy.cli import main
from simstudy.errors import InputError
from simstudy.workflows.fit import fit_data

MODELS = Path(__file__).parents[1] / "known" / "models"
NORMAL = pd.read_csv(MODELS / "normal.csv")


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, *more, status=0):
        result = CliRunner().invoke(
            main, ["fit", *shlex.split(line), *map(str, more)], catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def one(data, **method):
    return fit_data({"methods": {"m": method}}, data)


@pytest.mark.parametrize("study", sorted(MODELS.glob("*.yaml")), ids=lambda path: path.stem)
def test_known_values(fit, study):
    fit("--out fit.csv --data", study.with_suffix(".csv"), study)
    found = pd.read_csv("fit.csv").set_index(["method", "estimand"])
    for want in pd.read_csv(study.with_suffix(".expected.csv")).itertuples():
        assert found.loc[(want.method, want.estimand), want.column] == pytest.approx(
            want.value, abs=want.tolerance
        )


def test_two_women_among_eight_judges(fit):
    output = fit("--family binomial --trials 8 --values 2 --at 0.5 --search --plot")
    assert "L(0.25) = 0.311" in output and "L(0.5) = 0.109, a likelihood ratio of 0.35" in output
    assert Path("likelihood.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("successes", [0, 2, 8])
def test_the_curve_is_the_binomial_likelihood(successes):
    (curve,) = one({"y": [successes]}, family="binomial", formula="y ~ 1", trials=8).likelihoods(0.5)
    assert curve.loglik == pytest.approx(stats.binom.logpmf(successes, 8, curve.values), abs=1e-6)
    assert curve.ratio == pytest.approx(
        stats.binom.pmf(successes, 8, 0.5) / stats.binom.pmf(successes, 8, successes / 8)
    )
    for end in set(curve.interval) - {0, 1}:
        assert 2 * (curve.peak - stats.binom.logpmf(successes, 8, end)) == pytest.approx(3.841459, abs=1e-4)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_profile_maximises_over_the_other_parameters(scale):
    y = NORMAL["y"].to_numpy() * scale
    (curve,) = one({"y": y}, family="normal", formula="y ~ 1", estimator="ols").likelihoods(only=["mean"])
    expected = [stats.norm.logpdf(y, mean, np.mean((y - mean) ** 2) ** 0.5).sum() for mean in curve.values]
    assert curve.loglik == pytest.approx(expected, abs=1e-5)
    assert curve.profiled and curve.se == pytest.approx(y.std() / len(y) ** 0.5)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ({"family": "binomial", "trials": "N"}, 14 / 41),
        ({"family": "poisson", "estimates": {"phi": "fit.mean / 10"}}, 0.35),
        ({"family": "exponential", "event": "d"}, 3 / 14),
        ({"family": "normal", "hold": {"sd": 2}}, 3.5),
        ({"family": "gamma", "hold": {"shape": 2}}, 3.5),
        ({"family": "negative_binomial", "hold": {"size": 2}}, 3.5),
        ({"family": "lognormal", "hold": {"sdlog": 1}}, np.log(56) / 4),
    ],
)
def test_three_routes_to_the_maximum_agree(method, expected):
    data = {"y": [1, 2, 4, 7], "N": [10, 10, 10, 11], "d": [1, 1, 0, 1]}
    (curve,) = one(data, formula="y ~ 1", **method).likelihoods(search=True)
    grid, brent, closed = (search.value for search in curve.searches)
    assert grid == pytest.approx(expected, abs=np.ptp(curve.values) / 60)
    assert brent == pytest.approx(expected, rel=1e-5) and closed == pytest.approx(expected, rel=1e-12)


def test_without_estimates_every_parameter_is_shown():
    found = one(NORMAL, family="normal", formula="y ~ x * z", estimator="ols").estimates.set_index("estimand")
    design = np.column_stack([np.ones(120), NORMAL.x, NORMAL.z, NORMAL.x * NORMAL.z])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, NORMAL.y)
    assert list(found.index) == ["Intercept", "x", "z", "x:z", "sd"]
    assert list(found["estimate"]) == pytest.approx([*coefficients, (squares / 116) ** 0.5])
    assert found["aic"].iloc[0] == pytest.approx(120 * (np.log(2 * np.pi * squares / 120) + 1) + 10)
    shares = one({"y": list("baccb") + ["c"] * 3}, family="categorical", formula="y ~ 1")
    assert list(shares.estimates["estimate"][:3]) == pytest.approx([1 / 8, 2 / 8, 5 / 8])
    assert "0 = a, 1 = b, 2 = c" in str(shares)


def test_rows_with_missing_values_are_left_out_and_counted(fit):
    Path("d.csv").write_text("g,y,remark\na,NA,1\nb,1,2\nb,3,?\nc,7,4\nc,9,5\n,4,6\n")
    output = fit("--family normal --formula 'y ~ g' --data d.csv --out fit.csv")
    assert "Left out 2 of 6 rows for missing values in y, g (rows 2, 7)" in output
    found = pd.read_csv("fit.csv")
    assert dict(zip(found.estimand, found.estimate, strict=True)) == pytest.approx(
        {"Intercept": 2, "g[c]": 6, "sd": 1}
    )
    assert set(found["n_used"]) == {4}


def test_aic_is_compared_only_between_likelihoods_of_the_same_thing():
    data = {"y": [1, 2, 4, 7, 3], "x": [None, 1, 2, 4, 3], "z": [1, 2, 4, 3, None]}
    models = {"p": ("poisson", "1"), "nb": ("negative_binomial", "1"), "n": ("normal", "1")}
    models |= {"px": ("poisson", "x"), "pz": ("poisson", "z")}
    methods = {name: {"family": family, "formula": f"y ~ {x}"} for name, (family, x) in models.items()}
    *_, ranking, refusal = str(fit_data({"methods": methods}, data)).split("\n\n")
    assert [line.split()[0] for line in ranking.splitlines()[2:]] == ["p", "nb"]
    assert all(group in refusal for group in ("(p, nb)", "(n)", "(px)", "(pz)"))


def test_a_simulation_study_serves_as_it_stands():
    study = {
        "factors": {"n": [10, 30], "N": [5, 10], "phi": [0.1, 0.5], "half": 0.5},
        "data": {"y": "binomial(trials=N, p=phi)"},
        "estimands": {"p": {"truth": "phi", "h0": "half"}, "q": {"truth": "phi", "h0": "phi"}},
        "methods": {
            "m": {
                "family": "binomial",
                "formula": "y ~ 1",
                "trials": "N",
                "test": "lr",
                "estimates": {"p": "fit.p", "q": "fit.p", "total": "n * fit.p"},
            }
        },
    }
    with pytest.raises(InputError, match="--set N=5"):
        fit_data(study, {"y": [2]})
    for fits in (fit_data(study, {"y": [2]}, settings={"N": 8}), fit_data(study, {"y": [2], "N": [8]})):
        assert list(fits.estimates["estimate"]) == pytest.approx([0.25] * 3)
        ratio = stats.binom.pmf(2, 8, 0.5) / stats.binom.pmf(2, 8, 0.25)
        assert fits.estimates["p_value"][0] == pytest.approx(stats.chi2.sf(-2 * np.log(ratio), 1))
        assert np.isnan(fits.estimates["p_value"][1]) and "q is not tested" in str(fits)


def test_the_bootstrap_repeats_itself():
    first, second = (
        one(NORMAL, family="normal", formula="y ~ 1", interval="bootstrap").estimates for _ in "12"
    )
    assert first.equals(second)
    assert first["upper"][0] - first["lower"][0] == pytest.approx(2 * 1.96 * first["se"][0], rel=0.15)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--family poisson --data d.csv", "d.csv: row 5: for the poisson model the response must be a whole"),
        (
            "--family binomial --trials 3 --values 1,4",
            "row 2: for the binomial model the response must be at most",
        ),
        (
            "--family normal --formula 'y ~ log(x)' --data d.csv",
            "row 3: for the normal model log(x) must be a finite",
        ),
        ("--family normal --formula 'y ~ w' --data d.csv", 'd.csv: row 4: w is "two"'),
        ("--family normal --formula 'Y ~ x' --data d.csv", 'Did you mean "y"?'),
        ("--family binomial --values 2", "at most trials, which is 1 unless it is given"),
        ("--family poison --values 2", '--family: unknown family "poison"'),
        ("--family normal --values '1,5 2,5'", "a comma could be part of a number"),
        ("--family bernoulli --values 0,1 --at 1.5", "p cannot be 1.5"),
        ("--family normal --values 0,1 --at 1", "say which estimand"),
        ("--family poisson --estimator quasi --values 1,5 --plot", "has no likelihood"),
        ("--family normal --data d.csv --out d.csv", "would overwrite"),
        ("--family normal --data d.csv --plot d.csv", "a figure's name ends in"),
        ("--family normal --data absent.csv", "no such file"),
        ("--data d.csv", "Give a study file"),
    ],
)
def test_refusals(fit, line, message):
    text = "Title\nx,w,y\n0,1,1\n1,two,2\n2,3,2.5\n"
    Path("d.csv").write_text(text)
    assert message in fit(line, status=2)
    assert [path.read_text() for path in Path().iterdir()] == [text]


def test_names_stay_text(tmp_path):
    fits = one(
        {"y": [1, 2, 5, 7], "g": ["$\\a", "$\\a", "$\\b$\x1b[2J", "$\\b$\x1b[2J"]},
        family="poisson",
        formula="y ~ g",
    )
    assert "\x1b" not in str(fits)
    assert "$\\b$" in fits.plot(tmp_path / "figure.svg").axes[2].get_xlabel()


def test_a_function_gets_the_data_and_the_factors_and_can_fall_back():
    def scaled(data, k):
        return {"centre": {"estimate": k * data["y"].median()}}

    def broken(data):
        return data["absent"]

    methods = {"scaled": {"function": scaled}, "broken": {"function": broken, "fallback": "scaled"}}
    fits = fit_data({"factors": {"k": 2}, "methods": methods}, {"y": [1, 3, 9]})
    assert fits.estimates[["method", "estimate"]].to_numpy().tolist() == [["scaled", 6], ["broken", 6]]
    assert "KeyError" in str(fits)


def test_a_timeout_stops_a_fit_and_its_fallback_stands_in():
    def endless(data):
        time.sleep(600)

    plain = {"family": "normal", "formula": "y ~ 1", "estimates": {"mean": "fit.mean"}}
    boot = plain | {"interval": "bootstrap", "resamples": 99}
    methods = {
        "hangs": {"function": endless, "timeout": 0.2},
        "rescued": {"function": endless, "timeout": 0.2, "fallback": "plain"},
        "plain": plain,
        "boot": boot | {"timeout": 600},
    }
    fits = fit_data({"methods": methods}, {"y": [1, 2, 6]})
    found = fits.estimates.set_index("method")
    assert found.loc["hangs", ["status", "message"]].tolist() == [
        "error",
        "the fit was stopped at its timeout",
    ]
    assert found.loc["rescued", "estimate"] == pytest.approx(3)
    assert "fell back on plain after: the fit was stopped at its timeout" in repr(fits)
    unguarded = fit_data({"methods": {"boot": boot}}, {"y": [1, 2, 6]}).estimates.set_index("method")
    pd.testing.assert_frame_equal(found.loc[["boot"]], unguarded)


@pytest.mark.parametrize("name", ["Beta Binomial", " beta-binomial"])
def test_a_family_is_spelt_as_freely_as_in_a_study(fit, name):
    line = "--family poisson --trials 10 --values 0,9,2,7,4 --out"
    fit(line, "free.csv", "--family", name)
    fit(line, "plain.csv", "--family", "beta_binomial")
    assert pd.read_csv("free.csv")["loglik"].equals(pd.read_csv("plain.csv")["loglik"])


def test_a_test_and_an_estimate_never_share_a_name():
    model = {"family": "poisson", "formula": "y ~ x", "tests": {"x": "~ 1"}}
    data = {"y": [1, 3, 4, 9], "x": [1, 2, 3, 4]}
    found = fit_data({"methods": {"m": model}}, data).estimates
    assert found["estimand"].tolist() == ["Intercept", "coef.x", "x"]
    assert found["p_value"].notna().all() and found["estimate"].isna().tolist() == [False, False, True]
    with pytest.raises(InputError, match=r"tests\.x: an estimand has this name"):
        fit_data({"methods": {"m": model | {"estimates": {"x": "coef.x"}}}}, data)


@pytest.mark.parametrize(
    ("line", "estimate"),
    [
        ("poisson --formula 'k ~ 1' --values 1,2,6 --estimate fit.mean", 3),
        ("exponential --formula 'Surv(t, d) ~ 1' --values 1,2,6 --values d=1,0,1 --estimate fit.rate", 2 / 9),
        ("binomial --formula 'cbind(k, m - k) ~ 1' --values m=4,4,4 --values 1,2,3 --estimate fit.p", 0.5),
    ],
)
def test_values_without_a_name_are_the_column_that_is_lacking(fit, line, estimate):
    fit(f"--family {line} --out out.csv")
    assert pd.read_csv("out.csv")["estimate"].item() == pytest.approx(estimate)
